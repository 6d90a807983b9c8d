"""From a plan to runs that can train: preparing the data, and making each run's spec."""

from dataclasses import dataclass, field

from sweeps.spaces.definition import Point, Setup
from sweeps.spaces.plan import Plan
from uda_core.addons.registry import run_settings_class
from uda_core.datasets.task import Task
from uda_core.inputs.kinds import create_input
from uda_core.inputs.prepare import MakeExtractor, prepare_tasks
from uda_core.inputs.prepared import PreparedTask
from uda_core.inputs.spec import InputSpec
from uda_core.methods.own import OwnMethod
from uda_core.methods.registry import NamedMethod
from uda_core.training.device import local_extractor
from uda_core.training.run import RunSpec


@dataclass(frozen=True)
class Planned:
    """A plan, with the data and the methods that it was made for."""

    plan: Plan
    tasks: list[Task] = field(repr=False)
    methods: dict[str, NamedMethod] = field(repr=False)
    chosen: frozenset[str]
    """The options that the user gave, so that no default may replace them."""

    @property
    def own_methods(self) -> dict[str, OwnMethod]:
        return {name: method.own for name, method in self.methods.items() if method.own}

    def defaults(self) -> dict[str, Point]:
        """For each method, the default of every setting."""
        return {name: run_settings_class(each.load())().model_dump() for name, each in self.methods.items()}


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
            method=self.methods[setup.method],
            settings=setup.settings,
            task=self.data[task, setup.input_on(task)],
            seed=seed,
            score=plan.score,
            holdout=plan.holdout,
            evaluation_steps=evaluation_steps,
            feature_steps=(0, *evaluation_steps) if plan.kept_features == "all" else ends,
            keeps_all_logits=plan.holdout,
        )


def prepare_plan(planned: Planned, extractor: MakeExtractor = local_extractor) -> Prepared:
    tasks, arms = planned.tasks, planned.plan.arms
    needed = dict.fromkeys((task, arm.setup.input_on(task)) for arm in arms for task in range(len(tasks)))
    inputs = [(tasks[task], create_input(spec, tasks[task].columns)) for task, spec in needed]
    prepared = prepare_tasks(inputs, extractor)
    return Prepared(
        planned.plan, tasks, planned.methods, planned.chosen, dict(zip(needed, prepared, strict=True))
    )
