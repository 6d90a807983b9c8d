"""How long a sweep will take and how much disk it will need, from a few steps of its arms."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from sweeps.execution.coordinator import Coordinator
from sweeps.record.store import KEPT_MODELS
from uda_core.data.cache import Rows, cache_file
from uda_core.training.cost import Cost
from uda_core.training.run import RunSpec


@dataclass(frozen=True)
class Forecast:
    seconds: float
    disk_bytes: int
    """The record at its largest."""


def runs_to_measure(coordinator: Coordinator) -> list[RunSpec]:
    """A run of the first arm, of the last, and of one between, each at the largest batch that it may have."""
    arms, specs = coordinator.record.plan.arms, []
    for arm in (arms[place] for place in sorted({0, len(arms) // 2, len(arms) - 1})):
        sizes = arm.axes.get("batch_size")
        setup = arm.setup.at(
            {"batch_size": int(max(map(float, sizes.choices), default=sizes.high))} if sizes else {}
        )
        specs.append(
            RunSpec(
                method=setup.method, settings=setup.settings, task=coordinator.tasks[0], evaluation_steps=()
            )
        )
    return specs


def forecast(coordinator: Coordinator, costs: Sequence[Cost], runs_at_once: int) -> Forecast | None:
    if not costs:
        return None
    record, plan = coordinator.record, coordinator.record.plan
    rows = fmean(len(Rows(cache_file(task.target))) for task in coordinator.tasks)
    # A step takes 2N rows forwards and backwards, which is like evaluating 6N.
    setup = plan.arms[-1].setup
    evaluating = plan.evaluations * rows / (6 * int(setup.settings["batch_size"]) * setup.steps)
    steps = max(0, plan.expected_steps() - record.steps_done()) * (1 + evaluating)
    seconds = steps * fmean(cost.step_seconds for cost in costs) / runs_at_once

    # At most about a quarter of the candidates wait at each rung. Finished models have no optimiser state.
    waiting = (
        sum(bool(arm.axes) for arm in plan.arms) * plan.samples * plan.search_seeds * len(plan.rungs) / 4
    )
    checkpoints = min(plan.most_runs_at_once, len(plan.tasks) * (waiting + KEPT_MODELS / 2) + runs_at_once)
    values = rows * (plan.evaluations + coordinator.tasks[0].classes * (1 + len(plan.rungs) / 2))
    disk = checkpoints * max(cost.checkpoint_bytes for cost in costs) + plan.most_runs_at_once * 4 * values
    return Forecast(seconds, round(disk))
