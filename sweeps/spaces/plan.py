"""A sweep with every default resolved. It is stored in the record, and opens without PyTorch."""

import math
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from sweeps.spaces.schema import FigureName, PaperTable
from uda_core.data.catalogue import Metric
from uda_core.files import digest
from uda_core.models.spec import BackboneSpec
from uda_core.settings import Strict, Value
from uda_core.training.run import evenly_spaced

ORACLE = "oracle"
SOURCE_ONLY = "source_only"
# A rung any sooner could not see the losses that a warm-up holds back.
_PAST_WARMUP = 0.1
Point = dict[str, Value]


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
            return self.choices[0]
        end = self.low if float(value) < self.low else self.high
        return int(end) if self.integer else end

    def __str__(self) -> str:
        if self.choices:
            return "one of " + ", ".join(map(str, self.choices))
        return f"{self.low:g} to {self.high:g}" + (" (log)" if self.log else "")


class Setup(Strict):
    """A method with all of its settings."""

    method: str
    recipe: Literal["paper", "tuned"]
    overrides: Point
    """Where `settings` departs from the recipe."""
    settings: Point

    @property
    def steps(self) -> int:
        return int(self.settings["steps"])

    def at(self, point: Point) -> "Setup":
        return self.model_copy(
            update={"overrides": self.overrides | point, "settings": self.settings | point}
        )


class Arm(Strict):
    name: str
    setup: Setup
    axes: dict[str, Axis]
    start: tuple[Point, ...] = ()
    paper_setting: Setup | None = None
    """The reference that an arm with axes runs beside its candidates."""
    warmup: float = 0
    """The longest share of a run before all losses are on, among its candidates."""

    @property
    def paper_point(self) -> Point | None:
        """The paper's setting informs the search, and is not tried twice, if it is a point on the axes."""
        assert self.paper_setting
        point = {name: self.paper_setting.settings[name] for name in self.axes}
        inside = all(value in self.axes[name] for name, value in point.items())
        return point if inside and self.setup.at(point).settings == self.paper_setting.settings else None

    def candidates(self, samples: int) -> int:
        """Fewer than `samples` if the axes do not have so many points."""
        return int(min(samples, math.prod(axis.size for axis in self.axes.values())))


class PlannedTask(Strict):
    name: str
    short: str
    classes: tuple[str, ...]
    backbone: BackboneSpec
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
    """Settings that were taken out of the recipe's hands for all arms."""
    data_differences: tuple[str, ...]
    """How the data departs from the official benchmark's counts."""
    method_files: dict[str, str] = Field(default_factory=dict)
    """Where the user's own methods were read from, by name."""
    ranked: bool = False
    """Tables list the arms from the best down, with what they cost."""


class Plan(Strict):
    dataset: str
    metric: Metric
    recipe: Literal["paper", "tuned"]
    tasks: tuple[PlannedTask, ...]
    arms: tuple[Arm, ...]
    source_only: Setup | None
    """The other reference of a search."""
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

    @property
    def kind(self) -> Literal["grid", "search", "tuned arms"]:
        if not any(arm.axes for arm in self.arms):
            return "grid"
        return "search" if len(self.arms) == 1 else "tuned arms"

    @property
    def judging_seeds(self) -> range:
        """The seeds on which a search compares candidates."""
        return range(self.seed, self.seed + self.search_seeds)

    @property
    def final_seeds(self) -> range:
        """The seeds of a grid, or those on which winners are rerun. No choice depends on them."""
        first = self.judging_seeds.stop
        return range(first, (self.seed if self.kind == "search" else first) + self.seeds)

    @property
    def shown_seeds(self) -> range:
        """The seeds that chose a winner flatter it, so tables show them only if there are no others."""
        return self.final_seeds or self.judging_seeds

    @property
    def is_oracle(self) -> bool:
        return self.score == ORACLE

    @property
    def protocol(self) -> str:
        """What every table says of how its figures were made."""
        backbones = dict.fromkeys(task.backbone for task in self.tasks)
        oracle = "; ORACLE: tuned on target labels" if self.is_oracle else ""
        return f"{self.dataset}, {' and '.join(map(str, backbones))}, {self.recipe} recipe{oracle}"

    @property
    def most_runs_at_once(self) -> int:
        """An upper bound: every candidate on every task and seed."""
        candidates = sum(self.samples + 1 if arm.axes else 1 for arm in self.arms) + bool(self.source_only)
        return len(self.tasks) * max(
            candidates * len(self.judging_seeds),
            (len(self.arms) + 2 * (self.kind != "grid")) * len(self.final_seeds),
        )

    def rung_steps(self, arm: Arm) -> tuple[int, ...]:
        """The steps at which the arm's candidates are compared, ending with the last."""
        earliest, steps = arm.warmup + _PAST_WARMUP if arm.warmup else 0, arm.setup.steps
        shares = (min(1, max(share, earliest)) for share in self.rungs)
        return tuple(sorted({max(1, round(share * steps)) for share in shares} | {steps}))

    def evaluation_steps(self, arm_name: str, steps: int) -> tuple[int, ...]:
        rungs = (rung for arm in self.arms if arm.name == arm_name for rung in self.rung_steps(arm))
        return tuple(sorted({*evenly_spaced(steps, self.evaluations), *rungs}))

    def expected_steps(self) -> float:
        """Exact for a grid. For a search it assumes that ASHA promotes just its share."""
        judged, final = len(self.judging_seeds), len(self.final_seeds)
        total = float(self.source_only.steps * (judged + final) if self.source_only else 0)
        for arm in self.arms:
            total += arm.setup.steps * final
            if arm.axes:
                total += (
                    arm.setup.steps * (judged + final * (self.kind == "search")) * bool(arm.paper_setting)
                )
                reached, going_on = 0, float(arm.candidates(self.samples))
                for rung in self.rung_steps(arm):
                    total += (rung - reached) * going_on * judged
                    reached, going_on = rung, max(1, going_on / self.reduction)
        return total * len(self.tasks)

    def with_first_arms(self, count: int) -> "Plan":
        return self.model_copy(update={"arms": self.arms[:count]})

    def identity(self) -> dict[str, Any]:
        """What must stay the same for results to be reused, as flat, readable keys."""
        fixed = self.model_dump(mode="json", exclude={"samples", "seeds", "search_seeds", "presentation"})
        fixed |= {
            "task list": [task.name for task in self.tasks],
            "arm list": [arm.name for arm in self.arms],
        }
        for group in ("tasks", "arms"):
            fixed[group] = {member.pop("name"): member for member in fixed[group]}
        if self.kind == "tuned arms":
            fixed["search_seeds"] = self.search_seeds
        return dict(_flattened(fixed))

    @property
    def fingerprint(self) -> str:
        return digest(self.identity())[:8]


def _flattened(nested: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if not isinstance(value, dict):
            yield prefix + key, value
        elif key != "overrides":
            yield from _flattened(value, prefix if key in ("setup", "settings") else f"{prefix}{key}.")
