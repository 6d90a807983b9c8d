"""From a space and the user's flags to a plan. Whatever can be refused is refused here, before Ray starts."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sweeps.spaces.arms import ArmResolver
from sweeps.spaces.plan import ORACLE, Plan, PlannedTask, Presentation
from sweeps.spaces.schema import OWN_SETTINGS, Options, Space
from uda_core.data.catalogue import BENCHMARKS
from uda_core.data.dataset import Dataset, Task
from uda_core.data.prepare import MakeExtractor, local_extractor, prepare_tasks
from uda_core.data.prepared import PreparedTask
from uda_core.errors import InputError, unknown
from uda_core.methods.own import is_file_name
from uda_core.methods.registry import add_method, find_method
from uda_core.models.backbones import check_backbone
from uda_core.models.spec import TABLE, BackboneSpec
from uda_core.scores import SCORES
from uda_core.training.run import RunSpec

log = logging.getLogger(__name__)
_GRID_SEEDS = 3


@dataclass(frozen=True)
class Planned:
    """A plan, with the data that it was made for."""

    plan: Plan
    tasks: list[Task] = field(repr=False)

    def prepare(self, extractor: MakeExtractor = local_extractor) -> list[PreparedTask]:
        backbones = (task.backbone for task in self.plan.tasks)
        return prepare_tasks(zip(self.tasks, backbones, strict=True), extractor)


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
    options = {key: value for key, value in (assigned or {}).items() if key in Options.model_fields}
    settings = {key: value for key, value in (assigned or {}).items() if key not in options}
    if flags.get("dataset", space.dataset) != space.dataset:
        # The space's tasks name another dataset's domains.
        flags.setdefault("tasks", None)
    space = Space.parse(dict(space) | flags | options)
    if "steps" in flags:
        settings["steps"] = space.steps
    elif space.steps:
        space = space.model_copy(update={"set": space.set | {"steps": space.steps}})
    if space.score not in (*SCORES, ORACLE):
        raise unknown("score", space.score, (*SCORES, ORACLE))

    method_files = _read_methods(space)

    dataset = Dataset(space.dataset, data_root, download=download)
    tasks = dataset.tasks(space.tasks)
    if space.backbone and tasks[0].columns:
        log.warning(f"feature tables need no backbone, so {space.backbone} is not used")
    planned_tasks = tuple(_planned_task(task, space) for task in tasks)
    if space.score == ORACLE and (blind := [task.name for task in planned_tasks if not task.labelled]):
        raise InputError(f"the oracle score needs target labels, and {blind[0]} has none")

    resolver = ArmResolver(space, settings, dataset.benchmark.name, planned_tasks[0].backbone.mode)
    arms = resolver.arms()
    if "pseudo_domain_pictures" in space.figures and planned_tasks[0].backbone.mode != "scratch":
        raise InputError("pseudo_domain_pictures draws digits, so it needs --backbone lenet or dtn")
    searching = any(arm.axes for arm in arms)
    if "samples" in flags and not searching:
        raise InputError(f"--samples counts the candidates of a search, and {name} searches nothing here")
    if space.score == ORACLE and not searching:
        raise InputError(f"the oracle score steers a search, and {name} searches nothing here")
    seeds = space.seeds or (_GRID_SEEDS if len(arms) > 1 else space.search_seeds or 1)
    search_seeds = (space.search_seeds or (1 if len(arms) > 1 else seeds)) if searching else 0
    if len(arms) == 1 and search_seeds > seeds:
        raise InputError(
            f"search_seeds ({search_seeds}) cannot exceed --seeds ({seeds}), which includes them"
        )
    plan = Plan(
        dataset=dataset.benchmark.name,
        metric=dataset.benchmark.metric,
        recipe=space.recipe,
        tasks=planned_tasks,
        arms=arms,
        source_only=resolver.source_only(arms),
        score=space.score,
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
            method_files=method_files,
            ranked=space.ranked,
        ),
    )
    return Planned(plan, tasks)


def prepare_run(method: str, *, data_root: Path | None = None, seed: int = 0, **keys: object) -> RunSpec:
    """One run for a `Tuner` of your own, with its data prepared. `keys` are top-level keys of a space."""
    planned = make_plan(method, Space.parse({"method": method, **keys}), data_root=data_root)
    if len(planned.tasks) != 1:
        raise InputError(f"a run has one task; choose one, such as tasks={planned.tasks[0].name!r}")
    setup = planned.plan.arms[0].setup
    return RunSpec(
        method=setup.method,
        settings=setup.settings,
        task=planned.prepare()[0],
        seed=seed,
        score=planned.plan.score,
        holdout=planned.plan.holdout or "holdout" not in keys,
        evaluation_steps=planned.plan.evaluation_steps(planned.plan.arms[0].name, setup.steps),
    )


def _read_methods(space: Space) -> dict[str, str]:
    """Returns the files of those that are the user's own."""
    files: dict[str, str] = {}
    for written in space.written_methods:
        name = add_method(written)
        if taken := find_method(name).settings_class.model_fields.keys() & {
            *Options.model_fields,
            OWN_SETTINGS,
        }:
            raise InputError(
                f"{written}: {min(taken)} is the name of a sweep's option, so rename that setting"
            )
        if (
            is_file_name(written)
            and Path(files.setdefault(name, written)).resolve() != Path(written).resolve()
        ):
            raise InputError(f"{files[name]} and {written} would both be the method {name}; rename one")
    return files


def _backbone(task: Task, space: Space) -> BackboneSpec:
    if task.columns:
        return TABLE
    backbone = BackboneSpec(
        name=space.backbone or task.default_backbone,
        frozen=space.frozen,
        pretrained=space.pretrained,
        image_size=space.image_size,
    )
    check_backbone(backbone)
    return backbone


def _planned_task(task: Task, space: Space) -> PlannedTask:
    return PlannedTask(
        name=task.name,
        short=task.short,
        classes=tuple(task.source.classes),
        backbone=_backbone(task, space),
        labelled=bool((task.target_test or task.target).classes),
        source_data=task.source.fingerprint,
        target_data=task.target.fingerprint,
        test_data=task.target_test.fingerprint if task.target_test else None,
    )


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
        "--dataset": space.dataset if named else dataset.root,
        "--data-root": dataset.root if named and space.dataset != "digits-mini" else None,
        "--tasks": space.tasks,
        "--backbone": space.backbone,
    }
    words = [str(word) for flag, value in flags.items() if value for word in (flag, value)]
    return (*words, *(["--frozen"] if space.frozen else []))
