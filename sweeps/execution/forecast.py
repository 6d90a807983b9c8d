"""How long a sweep will take and how much disk it will need, from a few steps of its arms."""

from collections.abc import Sequence
from statistics import fmean

from sweeps.events import Forecast
from sweeps.execution.coordinator import Coordinator
from sweeps.record.store import KEPT_MODELS
from uda_core.cache import cache_file
from uda_core.inputs.rows import Rows
from uda_core.training.cost import Cost
from uda_core.training.run import RunSpec


def runs_to_measure(coordinator: Coordinator) -> list[RunSpec]:
    """A run of the first arm, of the last, and of one between, each at the largest batch that it may have."""
    arms, specs = coordinator.record.plan.arms, []
    for arm in (arms[place] for place in sorted({0, len(arms) // 2, len(arms) - 1})):
        sizes = arm.axes.get("batch_size")
        setup = arm.setup.at(
            {"batch_size": int(max(map(float, sizes.choices), default=sizes.high))} if sizes else {}
        )
        specs.append(coordinator.prepared.run_spec(arm.name, setup, task=0, seed=0))
    return specs


def forecast(coordinator: Coordinator, costs: Sequence[Cost], runs_at_once: int) -> Forecast | None:
    if not costs:
        return None
    record, plan = coordinator.record, coordinator.record.plan
    rows = fmean(len(Rows(cache_file(task.target))) for task in coordinator.prepared.data.values())
    # A step takes 2N rows forwards and backwards, which is like evaluating 6N.
    setup = plan.arms[-1].setup
    evaluating = plan.evaluations * rows / (6 * int(setup.settings["batch_size"]) * setup.steps)
    steps = max(0, plan.expected_steps() - record.steps_done()) * (1 + evaluating)
    seconds = steps * fmean(cost.step_seconds for cost in costs) / runs_at_once

    # At most about a quarter of the candidates wait at each rung. Finished models have no optimiser state.
    waiting = len(plan.searched_arms) * plan.samples * plan.search_seeds * len(plan.rungs) / 4
    checkpoints = min(plan.most_runs_at_once, len(plan.tasks) * (waiting + KEPT_MODELS / 2) + runs_at_once)
    values = rows * (plan.evaluations + len(plan.tasks[0].classes) * (1 + len(plan.rungs) / 2))
    disk = checkpoints * max(cost.checkpoint_bytes for cost in costs) + plan.most_runs_at_once * 4 * values
    return Forecast(seconds, round(disk))
