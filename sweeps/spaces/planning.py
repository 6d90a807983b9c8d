"""From a space and the user's flags to a plan. Whatever can be refused is refused here, before Ray starts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from sweeps.spaces.arms import ArmResolver
from sweeps.spaces.definition import (
    DEFAULTS_VERSION,
    ORACLE,
    SOURCE_ONLY,
    Definition,
    PlannedTask,
    Presentation,
)
from sweeps.spaces.plan import lay_out
from sweeps.spaces.runs import Planned, prepare_plan
from sweeps.spaces.schema import OWN_SETTINGS, Options, Space, Written, WrittenArm
from uda_core.addons.registry import run_settings_class
from uda_core.datasets.catalogue import BENCHMARKS
from uda_core.datasets.dataset import Dataset
from uda_core.datasets.tables.format import ColumnChoices
from uda_core.datasets.task import Task
from uda_core.errors import InputError, unknown
from uda_core.files import portable
from uda_core.methods.registry import NamedMethod, find_method
from uda_core.selection.scores import FITS, HEAD_START, SCORES
from uda_core.training.run import RunSpec

_GRID_SEEDS, _LEADERS = 3, 2


def make_plan(
    name: str,
    space: Space,
    flags: Mapping[str, object] | None = None,
    assigned: Mapping[str, object] | None = None,
    data_root: Path | None = None,
    *,
    download: bool = True,
) -> Planned:
    """`flags` replace top-level keys of the space. `assigned` is what `--set` gave: options or settings."""
    flags = {key: value for key, value in (flags or {}).items() if value is not None}
    space, settings = _with_flags(space, flags, assigned or {})
    methods = _read_methods(space)
    choices = ColumnChoices(label=space.label, drop=space.drop)
    dataset = Dataset(space.dataset, data_root, download=download, choices=choices)
    tasks = dataset.tasks(space.tasks)
    planned_tasks = tuple(map(_planned_task, tasks))
    if space.score == ORACLE and (blind := [task.name for task in planned_tasks if not task.labelled]):
        raise InputError(f"the oracle score needs target labels, and {blind[0]} has none")

    backbones = {"images": space.backbones, "texts": space.encoders}.get(tasks[0].source.reader.noun)
    if backbones and not space.backbone:
        space = space.on_each_backbone(backbones)
    resolver = ArmResolver(space, settings, dataset.benchmark.name, tasks, methods)
    arms = resolver.arms()
    modes = {resolver.mode(arm.setup.inputs) for arm in arms}
    if "pseudo_domain_pictures" in space.figures and modes != {"scratch"}:
        raise InputError("pseudo_domain_pictures draws digits, so it needs --backbone lenet or dtn")
    searching = any(arm.axes for arm in arms)
    if "samples" in flags and not searching:
        raise InputError(f"--samples counts the candidates of a search, and {name} searches nothing here")
    if space.score == ORACLE and not searching:
        raise InputError(f"the oracle score steers a search, and {name} searches nothing here")
    if space.repeat_search and not searching:
        raise InputError(f"repeat_search repeats a search, and {name} searches nothing here")
    compares = len(arms) > 1 or space.repeat_search
    seeds = space.seeds or (_GRID_SEEDS if compares else space.search_seeds or 1)
    search_seeds = (space.search_seeds or (1 if compares else seeds)) if searching else 0
    if space.repeat_search:
        first = [arm.repeated(0) if arm.axes else arm for arm in arms]
        arms = (*first, *(arm.repeated(place) for place in range(1, seeds) for arm in arms if arm.axes))
    if not compares and search_seeds > seeds:
        raise InputError(
            f"search_seeds ({search_seeds}) cannot exceed --seeds ({seeds}), which includes them"
        )
    leaders = (0 if compares else _LEADERS) if space.leaders is None else space.leaders
    score = space.score or ("cluster_fit" if "scratch" in modes else "class_fit")
    definition = Definition(
        dataset=dataset.benchmark.name,
        metric=dataset.benchmark.metric,
        recipe=space.recipe,
        tasks=planned_tasks,
        arms=arms,
        source_only=resolver.source_only(arms),
        score=score,
        sampler=space.sampler,
        rungs=tuple(sorted(set(space.rungs))) if searching else (),
        reduction=space.reduction,
        holdout=searching if space.holdout is None else space.holdout,
        evaluations=space.evaluations,
        kept_features=_kept_features(space),
        seed=space.seed,
        samples=space.samples if searching else 0,
        seeds=seeds,
        search_seeds=search_seeds,
        head_start=HEAD_START if searching and score in FITS else 0,
        leaders=leaders if searching else 0,
        combines=space.combine,
        defaults_version=DEFAULTS_VERSION,
        presentation=Presentation(
            space=name,
            description=space.description,
            dataset_flags=_dataset_flags(space, dataset),
            references=_references(space),
            tick_columns=space.ticks,
            ticks={arm.name: arm.ticks for arm in space.arms},
            paper=space.paper,
            paper_rows={arm.name: arm.paper_row or arm.name for arm in space.arms},
            figures=space.figures,
            changed_settings=tuple(
                name for name in space.set | space.search | settings if name != OWN_SETTINGS
            ),
            data_differences=tuple(dataset.differences),
            method_files={name: portable(each.own.path) for name, each in methods.items() if each.own},
            ranked=space.ranked and (compares or not searching),
            factors={arm.name: arm.factors for arm in space.arms if arm.factors},
            groups={arm.name: group for arm in space.arms if (group := _group(arm))},
            latex_names={arm.name: arm.latex for arm in space.arms if arm.latex},
            caption=space.caption,
            columns=space.columns,
        ),
    )
    written = (option for option in ("score", "leaders") if getattr(space, option) is not None)
    chosen = frozenset([*flags, *(assigned or ()), *written])
    return Planned(lay_out(definition), tasks, methods, chosen)


def prepare_run(method: str, *, data_root: Path | None = None, seed: int = 0, **keys: object) -> RunSpec:
    """One run for a `Tuner` of your own, with its data prepared. `keys` are top-level keys of a space."""
    planned = make_plan(method, Space.parse({"method": method, "holdout": True, **keys}), data_root=data_root)
    if len(planned.tasks) != 1:
        raise InputError(f"a run has one task; choose one, such as tasks={planned.tasks[0].name!r}")
    if planned.plan.is_oracle:
        raise InputError("a run sees no target labels, so it cannot report the oracle score")
    arm = planned.plan.arms[0]
    return prepare_plan(planned).run_spec(arm.name, arm.setup, task=0, seed=seed)


def _with_flags(
    space: Space, flags: Mapping[str, object], assigned: Mapping[str, object]
) -> tuple[Space, Written]:
    """The space as the flags change it, and those of `assigned` that are a method's settings."""
    for arm in space.arms:
        if clash := [key for key in ("backbone", "frozen") if key in flags and getattr(arm, key) is not None]:
            raise InputError(f"{clash[0]} cannot be set for the whole sweep: it defines the arm {arm.name!r}")
    options = {key: value for key, value in assigned.items() if key in Options.model_fields}
    settings = {key: value for key, value in assigned.items() if key not in options}
    keys = dict(space)
    if flags.get("dataset", space.dataset) != space.dataset:
        # They name domains of the space's own dataset.
        keys["tasks"] = None
    space = Space.parse({**keys, **flags, **options})
    if "steps" in flags:
        settings["steps"] = space.steps
    elif space.steps:
        space = space.model_copy(update={"set": space.set | {"steps": space.steps}})
    if space.score and space.score not in (*SCORES, ORACLE):
        raise unknown("score", space.score, (*SCORES, ORACLE))
    return space, settings


def _read_methods(space: Space) -> dict[str, NamedMethod]:
    """The space's methods and the baseline, by name."""
    methods: dict[str, NamedMethod] = {}
    for written in (SOURCE_ONLY, *space.written_methods):
        method, options = find_method(written), {*Options.model_fields, OWN_SETTINGS}
        if taken := run_settings_class(method.load()).model_fields.keys() & options:
            raise InputError(
                f"{written}: {min(taken)} is the name of a sweep's option, so rename that setting"
            )
        first = methods.setdefault(method.name, method).own
        if first and method.own and Path(first.path).resolve() != Path(method.own.path).resolve():
            raise InputError(f"{first.path} and {written} would both be the method {method.name}; rename one")
    return methods


def _planned_task(task: Task) -> PlannedTask:
    return PlannedTask(
        name=task.name,
        short=task.short,
        classes=tuple(task.source.classes),
        labelled=bool((task.target_test or task.target).classes),
        source_data=task.source.fingerprint,
        target_data=task.target.fingerprint,
        test_data=task.target_test.fingerprint if task.target_test else None,
    )


def _group(arm: WrittenArm) -> str | None:
    """By default a crossed grid's arms go by their first factor."""
    first, *others = arm.factors.values() or [None]
    return arm.group or (first if others else None)


def _kept_features(space: Space) -> Literal["few", "last", "all"]:
    if "combined_risk" in space.figures:
        return "all"
    return "last" if "a_distance" in space.figures else "few"


def _references(space: Space) -> dict[str, str]:
    """Without a `reference`, it is the first arm, and arms that others are `against` have none."""
    paired = {arm.name: arm.against for arm in space.arms if arm.against}
    others = [arm.name for arm in space.arms if space.reference or arm.name not in paired.values()]
    references = dict.fromkeys(others, space.reference or space.arms[0].name) | paired if space.arms else {}
    return {name: reference for name, reference in references.items() if name != reference}


def _dataset_flags(space: Space, dataset: Dataset) -> tuple[str, ...]:
    named = space.dataset in BENCHMARKS
    flags = {
        "--dataset": space.dataset if named else dataset.root and portable(dataset.root),
        "--data-root": portable(dataset.root)
        if dataset.root and named and space.dataset != "digits-mini"
        else None,
        "--tasks": space.tasks,
        "--label": space.label,
    }
    pairs = [*flags.items(), *(("--drop", name) for name in space.drop)]
    return tuple(str(word) for flag, value in pairs if value for word in (flag, value))
