"""`data`: what a dataset holds, and what the cache holds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.filesize import decimal

from sweeps.execution.placing import prepare_data
from sweeps.execution.resources import Limits
from sweeps.request import parse_assignments
from sweeps.spaces.planning import make_plan
from sweeps.spaces.schema import Space
from sweeps.terminal.console import console
from sweeps.terminal.summary import columns, show
from uda_core.cache import cache_root
from uda_core.datasets.index import Index
from uda_core.datasets.task import Task, domains_of
from uda_core.errors import some_of
from uda_core.inputs.housekeeping import cached_files, clear_cache, contents, size_on_disk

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
    flags: Mapping[str, object], assignments: Sequence[str], data_root: Path | None, *, fill_cache: bool
) -> None:
    """Plans as a sweep would, so that it finds the same faults and fills the cache with the same files."""
    space = Space.parse({"method": "source_only"})
    planned = make_plan("data", space, flags, parse_assignments(assignments), data_root, download=fill_cache)
    tasks = planned.tasks
    domains = domains_of(tasks)
    noun = tasks[0].source.reader.noun
    rows = [(name, *_counts(index)) for name, index in domains.items()]
    show(columns(rows, ("domain", noun, "classes", "unlabelled", "copies"), numbers=(1, 2, 3, 4)))
    console.print()
    _show_classes({name: index for name, index in domains.items() if index.classes})
    console.print(f"\ntasks: {', '.join(task.name for task in tasks)}")
    remarks = [remark for name, index in domains.items() for remark in _remarks(name, index)]
    for remark in remarks + [remark for task in tasks for remark in _task_remarks(task)]:
        console.print(remark)
    if fill_cache:
        prepared = prepare_data(planned, Limits()).data.values()
        names = {name for task in prepared for name in (task.source, task.target, task.target_test) if name}
        size = decimal(sum(size_on_disk(cache_root() / name) for name in names))
        console.print(f"Prepared for {planned.plan.inputs[0]}: {size} in {cache_root()}")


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
    if guesses := index.reader.remarks():
        remarks.append(f"{name}: {'; '.join(guesses)}")
    labelled = {pair for pair in zip(index.ids, index.labels, strict=True) if pair[1]}
    if torn := sum(count > 1 for count in Counter(row_id for row_id, _ in labelled).values()):
        remarks.append(f"{name}: {torn:,} of its {index.reader.noun} appear under more than one class")
    return remarks


def _task_remarks(task: Task) -> list[str]:
    remarks = []
    if task.target.classes and (absent := sorted(set(task.source.classes) - set(task.target.classes))):
        remarks.append(f"{task.name}: absent from the target: {_few(absent)}")
    if shared := set(task.source.ids) & set(task.target.ids):
        remarks.append(f"{task.name}: {len(shared):,} of the {task.source.reader.noun} are in both domains")
    return remarks


def _few(names: Sequence[str]) -> str:
    return some_of(names, _MOST_NAMES_SHOWN)
