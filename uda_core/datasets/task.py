"""A task: a labelled source domain, and a target domain to adapt to."""

from collections.abc import Sequence
from dataclasses import dataclass

from uda_core.datasets.catalogue import Domain
from uda_core.datasets.index import Index
from uda_core.datasets.tables.format import ColumnFormat
from uda_core.errors import InputError, counted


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


def written_tasks(written: str) -> list[tuple[str, str]]:
    """The names in `SOURCE:TARGET,...`."""
    pairs = []
    for task in filter(str.strip, written.split(",")):
        sides = task.replace("->", ":").replace("→", ":").split(":")
        if len(sides) != 2:
            raise InputError(f"the task {task!r} should be written SOURCE:TARGET")
        pairs.append((sides[0].strip(), sides[1].strip()))
    if not pairs:
        raise InputError(f"{written!r} names no task; write SOURCE:TARGET")
    return pairs


def domains_of(tasks: Sequence[Task]) -> dict[str, Index]:
    """By name. A domain that is both a source and a target is given as it was read for a source."""
    domains = {task.target_domain.name: task.target for task in tasks}
    domains |= {task.source_domain.name: task.source for task in tasks}
    return dict(sorted(domains.items()))


def describe_domains(tasks: Sequence[Task]) -> dict[str, str]:
    """What was understood of each, in words, for the user to check before training."""
    return {name: _describe(index) for name, index in domains_of(tasks).items()}


def _describe(index: Index) -> str:
    counts = f"{len(index):,} {index.reader.noun}"
    if index.classes:
        counts += f" in {counted(len(index.classes), 'class')}"
    if unlabelled := index.labels.count(None):
        counts += f", {unlabelled:,} of them unlabelled"
    return "; ".join([counts, *index.reader.remarks()])
