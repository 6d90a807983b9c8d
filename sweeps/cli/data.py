"""`data`: what a dataset holds, and what the cache holds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.filesize import decimal

from sweeps.cli.launch import parse_assignments
from sweeps.cli.summary import columns, show
from sweeps.cli.terminal import console, counted
from sweeps.spaces.planning import make_plan
from sweeps.spaces.schema import Space
from uda_core.data.cache import cache_root
from uda_core.data.dataset import Task
from uda_core.data.housekeeping import cached_files, clear_cache, contents, size_on_disk
from uda_core.data.index import Index
from uda_core.data.tables.source import TableSource
from uda_core.errors import some_of

_MOST_CLASSES_SHOWN = 100
_MOST_NAMES_SHOWN = 8


def show_cache() -> None:
    sizes = {path: size_on_disk(path) for path in cached_files()}
    # These are small, and say nothing to a reader.
    shown = [path for path in sizes if path.parent.name not in ("index", "labels", "geometry")]
    if shown:
        rows = [(str(path.relative_to(cache_root())), contents(path), decimal(sizes[path])) for path in shown]
        show(columns(rows, ("file", "holds", "size"), numbers=(2,)))
    console.print(f"{decimal(sum(sizes.values()))} in {cache_root()}")


def empty_cache() -> None:
    console.print(f"Freed {decimal(clear_cache())} in {cache_root()}")


def show_dataset(
    flags: Mapping[str, object], assignments: Sequence[str], data_root: Path | None, *, prepare: bool
) -> None:
    """Plans as a sweep would, so that it finds the same faults and fills the cache with the same files."""
    space = Space.parse({"method": "source_only"})
    planned = make_plan("data", space, flags, parse_assignments(assignments), data_root, download=prepare)
    tasks = planned.tasks
    domains = {task.target_domain.name: task.target for task in tasks}
    domains |= {task.source_domain.name: task.source for task in tasks}
    domains = dict(sorted(domains.items()))
    noun = tasks[0].source.source.noun
    rows = [(name, *_counts(index)) for name, index in domains.items()]
    show(columns(rows, ("domain", noun, "classes", "unlabelled", "copies"), numbers=(1, 2, 3, 4)))
    console.print()
    _show_classes({name: index for name, index in domains.items() if index.classes})
    console.print(f"\ntasks: {', '.join(task.name for task in tasks)}")
    remarks = [remark for name, index in domains.items() for remark in _remarks(name, index)]
    for remark in remarks + [remark for task in tasks for remark in _task_remarks(task)]:
        console.print(remark)
    if prepare:
        prepared = planned.prepare()
        names = {name for task in prepared for name in (task.source, task.target, task.target_test) if name}
        size = decimal(sum(size_on_disk(cache_root() / name) for name in names))
        console.print(f"Prepared for {prepared[0].backbone}: {size} in {cache_root()}")


def _counts(index: Index) -> list[str]:
    counts = (len(index), len(index.classes), index.labels.count(None), len(index) - len(set(index.ids)))
    return [f"{count:,}" for count in counts]


def _show_classes(domains: Mapping[str, Index]) -> None:
    counts = [Counter(index.labels) for index in domains.values()]
    classes = list(dict.fromkeys(name for index in domains.values() for name in index.classes))
    rows = [(name, *(f"{each[name]:,}" for each in counts)) for name in classes[:_MOST_CLASSES_SHOWN]]
    show(columns(rows, ("class", *domains), numbers=range(1, len(domains) + 1)))
    if hidden := classes[_MOST_CLASSES_SHOWN:]:
        console.print(f"and {len(hidden):,} more")


def _remarks(name: str, index: Index) -> list[str]:
    remarks = []
    if isinstance(table := index.source, TableSource):
        roles = table.roles
        label = f"labels in column {roles.label.name!r}" if roles.label else "no labels"
        used = {*roles.features, roles.label}
        unused = _few([repr(column.name) for column in table.table.columns if column not in used])
        remarks.append(
            f"{name}: {counted(roles.width, 'feature')}, {label}" + (unused and f"; left out: {unused}")
        )
    labelled = {pair for pair in zip(index.ids, index.labels, strict=True) if pair[1]}
    if torn := sum(count > 1 for count in Counter(row_id for row_id, _ in labelled).values()):
        remarks.append(f"{name}: {torn:,} of its {index.source.noun} appear under more than one class")
    return remarks


def _task_remarks(task: Task) -> list[str]:
    remarks = []
    if task.target.classes and (absent := sorted(set(task.source.classes) - set(task.target.classes))):
        remarks.append(f"{task.name}: absent from the target: {_few(absent)}")
    if shared := set(task.source.ids) & set(task.target.ids):
        remarks.append(f"{task.name}: {len(shared):,} of the {task.source.source.noun} are in both domains")
    return remarks


def _few(names: Sequence[str]) -> str:
    return some_of(names, _MOST_NAMES_SHOWN)
