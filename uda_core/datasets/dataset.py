"""A dataset by name or folder: its domains, its tasks, and each task's rows."""

import logging
from pathlib import Path

from uda_core.datasets import digits
from uda_core.datasets.catalogue import BENCHMARKS, Benchmark, Domain
from uda_core.datasets.classes import in_terms_of, report_lookalikes
from uda_core.datasets.discovery import find_domains
from uda_core.datasets.index import Index, build_index
from uda_core.datasets.layouts import benchmark_reader
from uda_core.datasets.names import plain
from uda_core.datasets.readers import Reader
from uda_core.datasets.tables.format import NO_CHOICES, ColumnChoices
from uda_core.datasets.tables.reader import TableReader, check_choices, possible_sources
from uda_core.datasets.task import Task, written_tasks
from uda_core.errors import InputError, unknown

log = logging.getLogger(__name__)
OWN_DATA = "folder"
MOST_CLASSES = 10_000


class Dataset:
    def __init__(
        self,
        name: str,
        data_root: Path | None = None,
        *,
        download: bool = True,
        choices: ColumnChoices = NO_CHOICES,
    ) -> None:
        """`name` is a benchmark, or a folder with one sub-folder, list or table for each domain."""
        self._download = download
        self._choices = choices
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
        self._readers = find_domains(self.root, self._choices)
        domains = tuple(Domain(domain, domain) for domain in self._readers)
        self.benchmark = Benchmark(OWN_DATA, domains, tasks=())

    def tasks(self, written: str | None = None) -> list[Task]:
        """The tasks written as `SOURCE:TARGET,...`, or the dataset's own."""
        pairs = self._parse(written) if written else None
        if self._choices != NO_CHOICES:
            domains = [each for pair in pairs for each in pair] if pairs else self.benchmark.domains
            check_choices(self._choices, [self._reader(domain, train=True) for domain in domains])
        return [self._task(*pair) for pair in dict.fromkeys(pairs or self._default_pairs())]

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
        # A partly labelled domain is only a target. If none can be a source, the first is kept for its error.
        faults = {domain: self._fault_as_source(domain) for domain in labelled}
        sources = [domain for domain in labelled if not faults[domain]] or labelled[:1]
        for domain in labelled:
            if domain not in sources:
                log.warning(f"{domain.name} is only a target, as a source {faults[domain]}")
        return [(source, target) for source in sources for target in domains if source != target]

    def _labelled_domains(self) -> list[Domain]:
        domains = self.benchmark.domains
        readers = [self._reader(domain, train=True) for domain in domains]
        if tables := [reader for reader in readers if isinstance(reader, TableReader)]:
            domains = tuple(self._domain(table.title) for table in possible_sources(tables))
        if labelled := [domain for domain in domains if self._index(domain).classes]:
            return labelled
        raise InputError(
            f"no domain in {self.root} has labels, so none can be the source; {readers[0].how_to_label}"
        )

    def _fault_as_source(self, domain: Domain) -> str | None:
        index = self._index(domain)
        if not index.classes:
            return f"needs labels; {index.reader.how_to_label}"
        if None in index.labels:
            name = index.table["name"][index.labels.index(None)].as_py()
            return f"can have no {index.reader.noun} without a class, such as {name}"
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
        if source.reader.columns:
            table = self._reader(target_domain, train=True)
            assert isinstance(table, TableReader)
            target = build_index(table.matched_to(source.reader.columns))
        else:
            target = self._index(target_domain)
        return Task(source_domain, target_domain, source, in_terms_of(source, target), test)

    def _index(self, domain: Domain, *, train: bool = True) -> Index:
        if (domain.name, train) not in self._indexes:
            index = self._indexes[domain.name, train] = build_index(self._reader(domain, train))
            if train:
                self._report_differences(domain, index)
                report_lookalikes(index)
        return self._indexes[domain.name, train]

    def _reader(self, domain: Domain, train: bool) -> Reader:
        if self.benchmark.name == "digits-mini":
            return digits.mini_reader(domain.name)
        if self.benchmark.name == "digits":
            return digits.digit_reader(domain.name, self.root, train=train, download=self._download)
        if self.benchmark.name == OWN_DATA:
            return self._readers[domain.name]()
        return benchmark_reader(self.benchmark, domain, self.root)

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
