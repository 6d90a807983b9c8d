"""A sweep with every default resolved: the facts that a record stores, and that two launches must agree on.

These fields are a stored format, under the rules in record/schema.py. What follows from them is in plan.py.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import Field

from sweeps.spaces.schema import COMBINED, FigureName, PaperTable
from uda_core.datasets.catalogue import Metric
from uda_core.inputs.spec import InputSpec
from uda_core.settings import Strict, Value

DEFAULTS_VERSION = 2
"""Raise it when a release changes a default, so that older records go on with theirs."""
_REPEAT = ", search "
ORACLE = "oracle"
SOURCE_ONLY = "source_only"
Point = dict[str, Value]
"""Values of settings, by name."""


class Axis(Strict):
    """A range to search: `choices` if there are any, otherwise from `low` to `high`."""

    choices: tuple[Value, ...] = ()
    low: float = 0
    high: float = 0
    log: bool = False
    integer: bool = False

    @property
    def size(self) -> float:
        return len(self.choices) or (self.high - self.low + 1 if self.integer else math.inf)

    def __contains__(self, value: Value) -> bool:
        return value in self.choices if self.choices else self.low <= float(value) <= self.high

    def nearest(self, value: Value) -> Value:
        if value in self:
            return value
        if self.choices:
            return min(self.choices, key=lambda choice: _distance(choice, value))
        end = self.low if float(value) < self.low else self.high
        return int(end) if self.integer else end

    def __str__(self) -> str:
        if self.choices:
            return "one of " + ", ".join(map(str, self.choices))
        return f"{self.low:g} to {self.high:g}" + (" (log)" if self.log else "")


def _distance(first: Value, second: Value) -> float:
    """Words are all equally far apart."""
    return 0 if isinstance(first, str) or isinstance(second, str) else abs(first - second)


class Setup(Strict):
    """A method with its input and all of its settings."""

    method: str
    recipe: Literal["paper", "tuned"]
    overrides: Point
    """Where `settings` departs from the recipe."""
    settings: Point
    inputs: tuple[InputSpec, ...]
    """One for all tasks, or one for each if their default backbones differ."""

    def input_on(self, task: int) -> InputSpec:
        return self.inputs[task if len(self.inputs) > 1 else 0]

    @property
    def steps(self) -> int:
        return int(self.settings["steps"])

    def at(self, point: Point) -> Setup:
        overrides, settings = self.overrides | point, self.settings | point
        return self.model_copy(update={"overrides": overrides, "settings": settings})


class Arm(Strict):
    """A row of the table: one setup, or a search over `axes` around it."""

    name: str
    setup: Setup
    axes: dict[str, Axis]
    start: tuple[Point, ...] = ()
    """The points that the space asks to try first."""
    paper_setting: Setup | None = None
    """The reference that an arm with axes runs beside its candidates."""
    warmup: float = 0
    """The longest share of a run before all losses are on, among its candidates."""
    version: int = 1
    """Each edit of a user's method adds an arm with the next number."""
    retired: bool = False
    """A later version has taken its place, so it trains no more."""
    repeat: int | None = None
    """If a search is repeated, each time is an arm. This is the place of its seed among the table's."""

    @property
    def title(self) -> str:
        """Of its row."""
        return self.name if self.repeat is None else self.name.rpartition(_REPEAT)[0]

    def repeated(self, place: int) -> Arm:
        paper = self.paper_setting if self.paper_point else None
        name = f"{self.name}{_REPEAT}{place + 1}"
        return self.model_copy(update={"name": name, "repeat": place, "paper_setting": paper})

    @property
    def paper_point(self) -> Point | None:
        """The paper's setting as a point of the search, if it is one. The search then learns from it."""
        if self.paper_setting is None:
            return None
        point = {name: self.paper_setting.settings[name] for name in self.axes}
        inside = all(value in self.axes[name] for name, value in point.items())
        return point if inside and self.setup.at(point).settings == self.paper_setting.settings else None

    @property
    def first_points(self) -> tuple[Point, ...]:
        """With no `start` and no paper's setting to run, a search starts as near the recipe as it can."""
        if self.start or self.paper_setting:
            return self.start
        return ({name: axis.nearest(self.setup.settings[name]) for name, axis in self.axes.items()},)

    def candidates(self, samples: int) -> int:
        """Fewer than `samples` if the axes do not have so many points."""
        return int(min(samples, math.prod(axis.size for axis in self.axes.values())))


class PlannedTask(Strict):
    name: str
    short: str
    classes: tuple[str, ...]
    labelled: bool
    """Whether accuracy can be measured."""
    source_data: str
    target_data: str
    test_data: str | None
    """Fingerprints of the rows and their labels."""

    @property
    def title(self) -> str:
        return self.name.replace("->", " → ")


class Presentation(Strict):
    """How results are shown. None of it affects them."""

    space: str
    description: str
    dataset_flags: tuple[str, ...]
    """The flags that name the data, for commands that are printed."""
    references: dict[str, str]
    """What each arm is compared with. An arm that only serves as a reference is absent."""
    tick_columns: tuple[str, ...]
    ticks: dict[str, tuple[str, ...]]
    paper: PaperTable | None
    paper_rows: dict[str, str]
    figures: tuple[FigureName, ...]
    changed_settings: tuple[str, ...]
    """Settings that the user set or searched for all arms."""
    data_differences: tuple[str, ...]
    """How the data departs from the official benchmark's counts."""
    method_files: dict[str, str] = Field(default_factory=dict)
    """Where the user's own methods were read from, by name."""
    ranked: bool = False
    """Tables list the arms from the best down, with what they cost."""
    factors: dict[str, dict[str, str]] = Field(default_factory=dict)
    """For each arm of a crossed grid, its level of each factor."""
    groups: dict[str, str] = Field(default_factory=dict)
    latex_names: dict[str, str] = Field(default_factory=dict)
    caption: str = ""
    columns: tuple[str, ...] = ()
    """Those that tables show. By default, all."""


class Definition(Strict):
    dataset: str
    metric: Metric
    recipe: Literal["paper", "tuned"]
    tasks: tuple[PlannedTask, ...]
    arms: tuple[Arm, ...]
    source_only: Setup | None
    """The baseline that a search adds, unless an arm already is one."""
    score: str
    sampler: Literal["tpe", "random"] = "tpe"
    rungs: tuple[float, ...]
    reduction: float
    holdout: bool
    evaluations: int
    kept_features: Literal["few", "last", "all"]
    """Where features are sampled: in one run a candidate, at the end of every run, or at every evaluation."""
    seed: int
    samples: int
    seeds: int
    search_seeds: int
    presentation: Presentation
    head_start: float = 0
    """How much higher than an arm's default settings a candidate must score to displace them."""
    leaders: int = 0
    """How many of a search's best run on one more seed before the winner is chosen among them."""
    combines: bool = False
    """The answer is a weighted mean of the arms' probabilities."""
    defaults_version: int = 1
    """Of the recipes and other defaults that filled in what the user left unsaid."""

    @property
    def is_oracle(self) -> bool:
        return self.score == ORACLE

    @property
    def searched_arms(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.axes]

    @property
    def repeats_search(self) -> bool:
        return any(arm.repeat is not None for arm in self.arms)

    @property
    def inputs(self) -> list[InputSpec]:
        """All that the arms use."""
        return list(dict.fromkeys(spec for arm in self.arms for spec in arm.setup.inputs))

    @property
    def protocol(self) -> str:
        """What every table says of how its figures were made."""
        oracle = "; ORACLE: tuned on target labels" if self.is_oracle else ""
        return f"{self.dataset}, {' and '.join(map(str, self.inputs))}, {self.recipe} recipe{oracle}"

    @property
    def all_arms(self) -> list[Arm]:
        """The arms, and any added source-only baseline as one more."""
        added = [Arm(name=SOURCE_ONLY, setup=self.source_only, axes={})] if self.source_only else []
        return [*self.arms, *added]

    def setup_of(self, arm_name: str) -> Setup:
        if self.combines and arm_name == COMBINED:
            first = self.arms[0].setup
            settings = {"steps": max(arm.setup.steps for arm in self.arms)}
            return first.model_copy(update={"method": COMBINED, "overrides": {}, "settings": settings})
        return {arm.name: arm.setup for arm in self.all_arms}[arm_name]

    def identity(self, defaults: Mapping[str, Point]) -> dict[str, Any]:
        """What must stay the same for results to be reused, under keys that a message can name.

        `defaults` are each method's today. They fill in any setting that is newer than this definition.
        """

        def described(setup: Setup) -> dict[str, Any]:
            facts = {"method": setup.method, "recipe": setup.recipe, "backbone": [*map(str, setup.inputs)]}
            return {**defaults.get(setup.method, {}), **setup.settings, **facts}

        options = Definition.model_fields.keys() - {
            "tasks",
            "arms",
            "source_only",
            "presentation",
            "defaults_version",
        }
        # More samples and seeds extend a sweep. Only several tuned arms depend on `search_seeds` for good.
        free = {"samples", "seeds"} if len(self.arms) > 1 else {"samples", "seeds", "search_seeds"}
        nested = self.model_dump(mode="json", include=options - free) | {
            "task list": [task.name for task in self.tasks],
            "arm list": [arm.name for arm in self.arms],
            "tasks": {task.name: task.model_dump(mode="json") for task in self.tasks},
            "arms": {
                arm.name: described(arm.setup)
                | {"search": arm.model_dump(mode="json", include={"axes", "start", "warmup"})}
                | {"paper_setting": described(arm.paper_setting) if arm.paper_setting else {}}
                for arm in self.all_arms
            },
        }
        return dict(_flattened(nested))


def _flattened(nested: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
