"""From a plan to runs that can train: preparing the data, and making each run's spec."""

from dataclasses import dataclass, field
from typing import Any

from sweeps.spaces.definition import SOURCE_ONLY, Point, Setup
from sweeps.spaces.plan import Plan
from uda_core.addons.registry import run_settings_class
from uda_core.datasets.task import Task
from uda_core.inputs.kinds import create_input
from uda_core.inputs.prepare import MakeExtractor, prepare_tasks
from uda_core.inputs.prepared import PreparedTask
from uda_core.inputs.spec import InputSpec
from uda_core.methods.base import Method
from uda_core.methods.own import OwnMethod
from uda_core.methods.registry import find_method
from uda_core.training.device import local_extractor
from uda_core.training.run import RunSpec


@dataclass(frozen=True)
class Planned:
    """A plan, with the data and the user's methods that it was made for."""

    plan: Plan
    tasks: list[Task] = field(repr=False)
    own_methods: dict[str, OwnMethod] = field(repr=False)

    def method_class(self, name: str) -> type[Method[Any]]:
        return find_method(name, self.own_methods.get(name))

    def defaults(self) -> dict[str, Point]:
        """The default of every setting, for each of the plan's methods."""
        methods = {SOURCE_ONLY, *(arm.setup.method for arm in self.plan.arms)}
        fields = {name: run_settings_class(self.method_class(name)).model_fields for name in methods}
        return {
            method: {name: each.default for name, each in found.items()} for method, found in fields.items()
        }


@dataclass(frozen=True)
class Prepared(Planned):
    """The same, once the cache holds all that its runs need."""

    data: dict[tuple[int, InputSpec], PreparedTask] = field(repr=False)
    """By the task's number and the input."""

    def run_spec(self, arm: str, setup: Setup, task: int, seed: int) -> RunSpec:
        plan = self.plan
        evaluation_steps = plan.evaluation_steps(arm, setup.steps)
        # One run of each candidate is enough for a picture of the features before and after.
        pictured = task == 0 and seed in (plan.seed, *plan.final_seeds[:1])
        ends = (0, setup.steps) if pictured or plan.kept_features == "last" else ()
        return RunSpec(
            method=setup.method,
            own_method=self.own_methods.get(setup.method),
            settings=setup.settings,
            task=self.data[task, setup.input_on(task)],
            seed=seed,
            score=plan.score,
            holdout=plan.holdout,
            evaluation_steps=evaluation_steps,
            feature_steps=(0, *evaluation_steps) if plan.kept_features == "all" else ends,
            keeps_all_logits=plan.holdout,
        )


def prepare(planned: Planned, extractor: MakeExtractor = local_extractor) -> Prepared:
    tasks, arms = planned.tasks, planned.plan.arms
    needed = list(
        dict.fromkeys((task, arm.setup.input_on(task)) for arm in arms for task in range(len(tasks)))
    )
    prepared = prepare_tasks(
        [(tasks[task], create_input(spec, tasks[task].columns)) for task, spec in needed], extractor
    )
    return Prepared(planned.plan, tasks, planned.own_methods, dict(zip(needed, prepared, strict=True)))
