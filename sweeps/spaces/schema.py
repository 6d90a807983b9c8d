"""What a space's YAML may say. Values of settings stay text until their method gives them a type."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from sweeps.spaces.crossing import Written as Written
from sweeps.spaces.crossing import crossed_arms
from uda_core.errors import InputError, unknown
from uda_core.methods.own import method_name
from uda_core.own_code import is_file_name
from uda_core.settings import Strict

Name = Annotated[str, Field(min_length=1, max_length=200)]
FigureName = Literal[
    "combined_risk", "a_distance", "pseudo_target_mmd", "step_time", "pseudo_domain_pictures"
]
TableColumns = Literal["ticks", "tasks", "avg", "difference", "verdict", "cost"]
COMBINED = "combined"
"""The row that `combine` adds to the table."""
OWN_SETTINGS = "own"
"""In `search`, it stands for the settings that each arm's method adds."""


def _as_list(written: object) -> object:
    """`0.25,0.5` on the command line is the list `[0.25, 0.5]`."""
    if not isinstance(written, str):
        return written
    return [part.strip() for part in written.strip("[]").split(",") if part.strip()]


def _as_mapping(written: object) -> object:
    """`search: [gamma, lr]` names settings without giving ranges."""
    is_names = isinstance(written, list) and all(isinstance(name, str) for name in written)
    return dict.fromkeys(written, "") if is_names and isinstance(written, list) else written


def _one_or_more(written: object) -> object:
    """`drop: id` is `drop: [id]`. A name may hold a comma, so it is not split."""
    return [written] if isinstance(written, str) else written


def _short(backbone: str) -> str:
    """`vit_base_patch32_clip_224.openai` is `clip`, as far as a table's row needs to know."""
    return next((family for family in ("clip", "dinov2") if f"_{family}" in backbone), Path(backbone).name)


Searched = Annotated[Written, BeforeValidator(_as_mapping)]


class WrittenRange(Strict):
    low: float
    high: float
    log: bool = False


class Options(Strict):
    """Settings of a whole sweep: top-level keys of a space, or `--set KEY=VALUE`."""

    seed: int = Field(default=0, ge=0, le=2**31)
    """Seeds the search, and is the first of the runs' seeds."""
    score: str | None = None
    """A label-free score or `oracle`. By default `class_fit`, or `cluster_fit` for a net from scratch."""
    sampler: Literal["tpe", "random"] = "tpe"
    """How candidates are proposed."""
    rungs: Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], BeforeValidator(_as_list)] = (0.25, 0.5)
    """Where ASHA compares candidates, as shares of a run. `[]` stops none early."""
    reduction: float = Field(default=3, gt=1)
    """One in this many candidates goes on from each rung."""
    search_seeds: int | None = Field(default=None, ge=1, le=1000)
    """Seeds that judge a candidate: by default all of a lone search's, or one when arms are tuned."""
    leaders: int | None = Field(default=None, ge=0, le=1000)
    """How many of a search's best are confirmed on a fresh seed: 2, or none when arms are tuned."""
    repeat_search: bool = False
    """Search anew for each of --seeds, so that the table's spread includes the search's luck."""
    holdout: bool | None = None
    """Keep a tenth of the source out of training, for the score. By default only searches do."""
    evaluations: int = Field(default=4, ge=1, le=1000)
    """Evenly spaced evaluations in a run; rungs are evaluated too."""
    image_size: int = Field(default=224, ge=16, le=1024)
    """The side of the crop that a timm backbone sees."""
    pretrained: bool = True
    """Start a timm backbone from its published weights."""


class WrittenArm(Strict):
    name: Name
    method: str | None = None
    backbone: str | None = None
    frozen: bool | None = None
    set: Written = Field(default_factory=dict)
    search: Searched = Field(default_factory=dict)
    ticks: tuple[str, ...] = ()
    against: str | None = None
    """The arm that this one is compared with, if not the space's reference."""
    paper_row: str | None = None
    """The arm's row in the paper's table, if it is not called the same."""
    group: str | None = None
    """LaTeX has a rule wherever this changes."""
    latex: str | None = None
    """The arm's name as LaTeX, which is not escaped."""
    factors: dict[str, str] = Field(default_factory=dict)
    """Its level of each factor, which `grid` fills in."""


class PaperTable(Strict):
    name: Literal["emixnet", "dada"]
    table: int = Field(ge=1, le=6)


class Shown(Strict):
    """How a sweep's table looks."""

    caption: str = ""
    columns: Annotated[tuple[TableColumns, ...], BeforeValidator(_as_list)] = ()


class Space(Options, Shown):
    description: str = ""
    method: str | None = None
    dataset: str = "digits-mini"
    tasks: str | None = None
    backbone: str | None = None
    backbones: tuple[str, ...] = ()
    encoders: tuple[str, ...] = ()
    frozen: bool = False
    label: str | None = None
    drop: Annotated[tuple[str, ...], BeforeValidator(_one_or_more)] = ()
    recipe: Literal["paper", "tuned"] = "tuned"
    steps: int | None = Field(default=None, ge=1)
    samples: int = Field(default=10, ge=1, le=100_000)
    seeds: int | None = Field(default=None, ge=1, le=1000)
    set: Written = Field(default_factory=dict)
    search: Searched = Field(default_factory=dict)
    start: tuple[Written, ...] = ()
    arms: tuple[WrittenArm, ...] = ()
    reference: str | None = None
    ticks: tuple[str, ...] = ()
    paper: PaperTable | None = None
    figures: tuple[FigureName, ...] = ()
    ranked: bool = False
    combine: bool = False
    grid: Written = Field(default_factory=dict)
    """Empty once it has been turned into arms."""

    @property
    def written_methods(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.method, *(arm.method for arm in self.arms)))))

    @property
    def written_arms(self) -> tuple[WrittenArm, ...]:
        """The arms. A space that lists none has one, named after its method."""
        return self.arms or (WrittenArm(name=method_name(str(self.method))),)

    def in_folder(self, folder: Path) -> Self:
        """A copy in which the paths of methods' and backbones' files start from `folder`."""

        def placed(name: str) -> str:
            return str(folder / Path(name).expanduser()) if is_file_name(name) else name

        def moved(part: Space | WrittenArm) -> dict[str, str]:
            names = {"method": part.method, "backbone": part.backbone}
            return {key: placed(name) for key, name in names.items() if name}

        arms = tuple(arm.model_copy(update=moved(arm)) for arm in self.arms)
        lists = {key: tuple(map(placed, getattr(self, key))) for key in ("backbones", "encoders")}
        return self.model_copy(update=moved(self) | lists | {"arms": arms})

    def with_methods(self, methods: Sequence[str]) -> Self:
        """A copy with an arm for each of `methods`. The first of these becomes the reference."""
        added = [WrittenArm(name=method_name(method), method=method) for method in methods]
        if not added:
            return self
        present = {arm.method or self.method for arm in self.written_arms if not (arm.set or arm.backbone)}
        if twice := [method for method in methods if method in present]:
            raise InputError(f"the space already has the method {twice[0]}")
        return self.parse(dict(self) | {"arms": (*self.written_arms, *added), "reference": added[0].name})

    def on_each_backbone(self, backbones: Sequence[str]) -> Self:
        """A copy that has every arm once for each of `backbones`. The first keeps the arms' names."""
        first, *others = backbones
        arms = [arm.model_copy(update={"backbone": first}) for arm in self.written_arms]
        names = list(map(_short, others))
        for backbone, name in zip(others, names if len(set(names)) == len(names) else others, strict=True):
            arms += [
                arm.model_copy(update={"backbone": backbone, "name": f"{arm.name} ({name})", "latex": None})
                for arm in self.written_arms
            ]
        return self.parse(dict(self) | {"arms": arms, "backbones": (), "encoders": ()})

    @model_validator(mode="before")
    @classmethod
    def _cross(cls, written: Any) -> Any:
        if not isinstance(written, dict) or not written.get("grid"):
            return written
        return written | {"arms": crossed_arms(written["grid"], written.get("arms", ())), "grid": {}}

    @field_validator("tasks", mode="before")
    @classmethod
    def _join_listed_tasks(cls, written: object) -> object:
        is_list = isinstance(written, list) and all(isinstance(task, str) for task in written)
        return ",".join(written) if is_list and isinstance(written, list) else written

    @model_validator(mode="after")
    def _check_arms(self) -> Self:
        names = [arm.name for arm in self.arms]
        if self.method is None and not (self.arms and all(arm.method for arm in self.arms)):
            raise ValueError("method: is required, at the top or in every arm")
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"arms: two are named {repeated[0]!r}")
        if self.combine and (self.search or any(arm.search for arm in self.arms) or COMBINED in names):
            raise ValueError(f"combine: takes arms that search nothing, and none that is called {COMBINED!r}")
        if (self.backbones or self.encoders) and any(arm.backbone for arm in self.arms):
            raise ValueError("backbones and encoders are given to every arm, so no arm may name its own")
        for named in (self.reference, *(arm.against for arm in self.arms)):
            if named is not None and named not in names:
                raise ValueError(str(unknown("arm", named, names or ["(this space lists none)"])))
        if stray := [tick for arm in self.arms for tick in arm.ticks if tick not in self.ticks]:
            raise ValueError(f"ticks: an arm ticks {stray[0]!r}, which the space does not list")
        return self
