"""A dataset by name or folder: its domains, its tasks, and each task's rows."""

import logging
from dataclasses import dataclass
from pathlib import Path

from uda_core.data import digits
from uda_core.data.catalogue import BENCHMARKS, Benchmark, Domain
from uda_core.data.classes import in_terms_of, report_lookalikes
from uda_core.data.discovery import find_domains
from uda_core.data.index import Index, index_source
from uda_core.data.layouts import benchmark_source
from uda_core.data.names import plain
from uda_core.data.sources import Source
from uda_core.data.tables.source import TableSource, possible_sources
from uda_core.errors import InputError, unknown
from uda_core.models.spec import ColumnFormat

log = logging.getLogger(__name__)
OWN_DATA = "folder"
MOST_CLASSES = 10_000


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
    def columns(self) -> ColumnFormat | None:
        """How the task's tables are read; None for images."""
        return self.source.source.format if isinstance(self.source.source, TableSource) else None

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


class Dataset:
    def __init__(self, name: str, data_root: Path | None = None, *, download: bool = True) -> None:
        """`name` is a benchmark, or a folder with one sub-folder, list or table for each domain."""
        self._download = download
        self._indexes: dict[tuple[str, bool], Index] = {}
        self.differences: list[str] = []
        if name in BENCHMARKS:
            self.benchmark, self.root = BENCHMARKS[name], data_root and data_root.expanduser()
            if self.root and not self.root.is_dir():
                raise InputError(f"the data root {self.root} is not a folder")
            return
        self.root = Path(name).expanduser()
        if not self.root.is_dir():
            raise (
                InputError(f"there is no folder {name}")
                if "/" in name
                else unknown("dataset", name, BENCHMARKS)
            )
        self._readers = find_domains(self.root)
        domains = tuple(Domain(domain, domain) for domain in self._readers)
        self.benchmark = Benchmark(OWN_DATA, domains, tasks=())

    def tasks(self, written: str | None = None) -> list[Task]:
        """The tasks written as `SOURCE:TARGET,...`, or the dataset's own."""
        pairs = self._parse(written) if written else self._default_pairs()
        return [self._task(source, target) for source, target in dict.fromkeys(pairs)]

    def _domain(self, name: str) -> Domain:
        domains = self.benchmark.domains
        found = [domain for domain in domains if name in domain.names] or [
            domain for domain in domains if plain(name) in map(plain, domain.names)
        ]
        if len(found) != 1:
            raise unknown("domain", name, [domain.name for domain in domains])
        return found[0]

    def _parse(self, written: str) -> list[tuple[Domain, Domain]]:
        pairs = [(self._domain(source), self._domain(target)) for source, target in written_tasks(written)]
        if same := [source.name for source, target in pairs if source == target]:
            raise InputError(f"a task needs two different domains, not {same[0]} twice")
        return pairs

    def _default_pairs(self) -> list[tuple[Domain, Domain]]:
        if self.benchmark.tasks:
            return [(self._domain(source), self._domain(target)) for source, target in self.benchmark.tasks]
        domains = self.benchmark.domains
        labelled = self._labelled_domains()
        # A few labels do not make a source of a target. If no domain is fit, the first says why not.
        faults = {domain: self._fault_as_source(domain) for domain in labelled}
        sources = [domain for domain in labelled if not faults[domain]] or labelled[:1]
        for domain in labelled:
            if domain not in sources:
                log.warning(f"{domain.name} is only a target, as a source {faults[domain]}")
        return [(source, target) for source in sources for target in domains if source != target]

    def _labelled_domains(self) -> list[Domain]:
        domains = self.benchmark.domains
        sources = [self._source(domain, train=True) for domain in domains]
        if tables := [source for source in sources if isinstance(source, TableSource)]:
            domains = tuple(self._domain(table.title) for table in possible_sources(tables))
        if labelled := [domain for domain in domains if self._index(domain).classes]:
            return labelled
        raise InputError(
            f"no domain in {self.root} has labels, so none can be the source; {sources[0].how_to_label}"
        )

    def _fault_as_source(self, domain: Domain) -> str | None:
        index = self._index(domain)
        if not index.classes:
            return f"needs labels; {index.source.how_to_label}"
        if None in index.labels:
            name = index.table["name"][index.labels.index(None)].as_py()
            return f"can have no {index.source.noun} without a class, such as {name}"
        if len(index.classes) < 2:
            return "needs at least two classes"
        if len(index.classes) > MOST_CLASSES:
            return f"can have at most {MOST_CLASSES:,} classes, not {len(index.classes):,}"
        return None

    def _task(self, source_domain: Domain, target_domain: Domain) -> Task:
        if fault := self._fault_as_source(source_domain):
            raise InputError(f"the source {source_domain.name} {fault}")
        source = self._index(source_domain)
        test = self._index(target_domain, train=False) if self.benchmark.name == "digits" else None
        if isinstance(source.source, TableSource):
            table = self._source(target_domain, train=True)
            assert isinstance(table, TableSource)
            target = index_source(table.matched_to(source.source.format))
        else:
            target = self._index(target_domain)
        return Task(source_domain, target_domain, source, in_terms_of(source, target), test)

    def _index(self, domain: Domain, *, train: bool = True) -> Index:
        if (domain.name, train) not in self._indexes:
            index = self._indexes[domain.name, train] = index_source(self._source(domain, train))
            if train:
                self._report_differences(domain, index)
                report_lookalikes(index)
        return self._indexes[domain.name, train]

    def _source(self, domain: Domain, train: bool) -> Source:
        if self.benchmark.name == "digits-mini":
            return digits.mini_source(domain.name)
        if self.benchmark.name == "digits":
            return digits.digit_source(domain.name, self.root, train=train, download=self._download)
        if self.benchmark.name == OWN_DATA:
            return self._readers[domain.name]()
        return benchmark_source(self.benchmark, domain, self.root)

    def _report_differences(self, domain: Domain, index: Index) -> None:
        counts = {
            "images": (len(index), domain.official_rows),
            "classes": (len(index.classes), self.benchmark.official_classes),
        }
        for what, (found, official) in counts.items():
            if official and found != official:
                self.differences.append(
                    f"{domain.name} has {found:,} {what}; the official set has {official:,}"
                )
                log.warning(self.differences[-1])
