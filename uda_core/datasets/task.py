"""A task: a labelled source domain, and a target domain to adapt to."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import add

from uda_core.datasets.catalogue import Domain
from uda_core.datasets.index import Index
from uda_core.datasets.tables.format import ColumnFormat
from uda_core.errors import InputError, counted, some_of

_MARK = r"[,+:→]|->"
_MOST_CLASSES_SHOWN = 6


@dataclass(frozen=True)
class Task:
    source_domain: Domain
    target_domain: Domain
    source: Index
    target: Index
    target_test: Index | None
    """Where accuracy is measured, if not on the rows that training adapts to."""

    @property
    def name(self) -> str:
        return f"{self.source_domain.name}->{self.target_domain.name}"

    @property
    def short(self) -> str:
        return f"{self.source_domain.short}->{self.target_domain.short}"

    @property
    def indexes(self) -> list[Index]:
        return [index for index in (self.source, self.target, self.target_test) if index]

    @property
    def columns(self) -> ColumnFormat | None:
        """How the task's tables are read; None for images."""
        return self.source.reader.columns

    @property
    def default_backbone(self) -> str:
        backbones = (self.source_domain.backbone, self.target_domain.backbone)
        # A coloured domain on either side needs the coloured digit net.
        return "dtn" if "dtn" in backbones else backbones[0]


def written_tasks(written: str, known: Iterable[str]) -> list[tuple[tuple[str, ...], str]]:
    """The sources and the target of each task in `A+B:TARGET,...`. A `known` name may hold those marks."""
    names = sorted((name for name in known if re.search(_MARK, name)), key=len, reverse=True)
    pieces = re.findall(
        rf"\s*({'|'.join([*map(re.escape, names), '.*?'])})\s*({_MARK}|\Z)", written, re.DOTALL
    )
    tasks, sides, marks = [], [], []
    for name, mark in pieces:
        sides.append(name)
        marks.append(mark)
        if mark in (",", ""):
            if len(sides) > 1 and marks[-2] != "+" and set(marks[:-2]) <= {"+"}:
                tasks.append((tuple(sides[:-1]), sides[-1]))
            elif sides != [""]:
                task = "".join(map(add, sides, marks)).rstrip(",")
                raise InputError(f"the task {task!r} should be written SOURCE:TARGET")
            sides, marks = [], []
    if not tasks:
        raise InputError(f"{written!r} names no task; write SOURCE:TARGET")
    return tasks


def domains_of(tasks: Sequence[Task]) -> dict[str, Index]:
    """By name. A domain that is both a source and a target is given as it was read for a source."""
    domains = {task.target_domain.name: task.target for task in tasks}
    for task in tasks:
        domains |= task.source.parts or {task.source_domain.name: task.source}
        if task.target_test:
            domains[f"{task.target_domain.name} (test split)"] = task.target_test
    return dict(sorted(domains.items()))


def describe_domains(tasks: Sequence[Task]) -> dict[str, str]:
    """What was understood of each, in words, for the user to check before training."""
    return {name: _describe(index) for name, index in domains_of(tasks).items()}


def _describe(index: Index) -> str:
    counts = f"{len(index):,} {index.reader.noun}"
    if index.classes:
        counts += (
            f" in {counted(len(index.classes), 'class')} ({some_of(index.classes, _MOST_CLASSES_SHOWN)})"
        )
    if unlabelled := index.labels.count(None):
        counts += f", {unlabelled:,} of them unlabelled"
    return "; ".join([counts, *index.reader.remarks()])
