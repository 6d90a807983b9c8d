"""How long a sweep will take and how much disk it will need, from a few steps of its arms."""

import math
from collections.abc import Sequence
from statistics import fmean

from sweeps.events import Forecast
from sweeps.execution.coordinator import Coordinator
from sweeps.record.store import KEPT_MODELS
from uda_core.addons.registry import switched_on
from uda_core.cache import cache_file
from uda_core.inputs.rows import Rows
from uda_core.training.cost import Cost
from uda_core.training.run import RunSpec

_MOST_RUNS_ON_A_GPU, _MOST_QUICK_RUNS, _MOST_RUNS_ON_A_CPU = 24, 9, 3


def kinds_of_run(coordinator: Coordinator) -> list[RunSpec]:
    """A run of each kind of arm, at the largest batch that it may have."""
    specs: dict[object, RunSpec] = {}
    for arm in (arm for arm in coordinator.record.plan.arms if not arm.retired):
        sizes = arm.axes.get("batch_size")
        setup = arm.setup.at(
            {"batch_size": int(max(map(float, sizes.choices), default=sizes.high))} if sizes else {}
        )
        # Weights and rates, which are floats, do not change what a step needs.
        shape = [value for value in setup.settings.values() if not isinstance(value, float)]
        kind = (setup.method, setup.inputs, *shape, *switched_on(setup.settings))
        specs[kind] = coordinator.prepared.run_spec(arm.name, setup, task=0, seed=0)
    return list(specs.values())


def runs_to_measure(coordinator: Coordinator, *, on_a_gpu: bool = False) -> list[RunSpec]:
    """On a CPU, where they only serve the forecast, a few suffice."""
    found = kinds_of_run(coordinator)
    is_quick = all(run.task.input.mode in ("frozen", "table") for run in found)
    most = _MOST_RUNS_ON_A_GPU if on_a_gpu else _MOST_QUICK_RUNS if is_quick else _MOST_RUNS_ON_A_CPU
    return [found[place] for place in sorted({(len(found) - 1) * at // (most - 1) for at in range(most)})]


def forecast(
    coordinator: Coordinator, costs: Sequence[Cost], runs_at_once: int, speed: int
) -> Forecast | None:
    """`speed` is that of all the runs together, as a multiple of one that is alone."""
    if not (costs := [cost for cost in costs if math.isfinite(cost.step_seconds)]):
        return None
    record, plan = coordinator.record, coordinator.record.plan
    rows = fmean(len(Rows(cache_file(task.target))) for task in coordinator.prepared.data.values())
    # A step takes 2N rows forwards and backwards, which is like evaluating 6N.
    setup = plan.arms[-1].setup
    evaluating = plan.evaluations * rows / (6 * int(setup.settings["batch_size"]) * setup.steps)
    steps = max(0, plan.expected_steps() - record.steps_done()) * (1 + evaluating)
    seconds = steps * fmean(cost.step_seconds for cost in costs) / speed

    # At most about a quarter of the candidates wait at each rung. Finished models have no optimiser state.
    waiting = len(plan.searched_arms) * plan.samples * plan.search_seeds * len(plan.rungs) / 4
    checkpoints = min(plan.most_runs_at_once, len(plan.tasks) * (waiting + KEPT_MODELS / 2) + runs_at_once)
    values = rows * (plan.evaluations + len(plan.tasks[0].classes) * (1 + len(plan.rungs) / 2))
    disk = checkpoints * max(cost.checkpoint_bytes for cost in costs) + plan.most_runs_at_once * 4 * values
    return Forecast(seconds, round(disk))
