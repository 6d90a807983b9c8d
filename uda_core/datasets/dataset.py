"""A dataset by name or folder: its domains, its tasks, and each task's rows."""

import logging
from pathlib import Path

from uda_core.datasets import digits
from uda_core.datasets.catalogue import BENCHMARKS, Benchmark, Domain
from uda_core.datasets.classes import (
    are_measurements,
    in_terms_of,
    marks_of_no_label,
    report_lookalikes,
    report_vague_classes,
    spelt_alike,
)
from uda_core.datasets.discovery import domain_of_split, find_domains, split_domains
from uda_core.datasets.images import ImageReader
from uda_core.datasets.index import Index, build_index, merged
from uda_core.datasets.layouts import benchmark_reader
from uda_core.datasets.names import plain
from uda_core.datasets.readers import Reader
from uda_core.datasets.tables.format import NO_CHOICES, ColumnChoices
from uda_core.datasets.tables.reader import TableReader, check_choices, possible_sources
from uda_core.datasets.task import Task, written_tasks
from uda_core.errors import InputError, some_of, unknown

log = logging.getLogger(__name__)
OWN_DATA = "folder"
MOST_CLASSES = 10_000
_MOST_ROWS_NAMED = 5
Pair = tuple[tuple[Domain, ...], Domain]
"""The sources and the target."""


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
        self._splits: dict[str, tuple[str, str]] = {}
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
        self._splits = split_domains(self._readers)
        domains = tuple(Domain(domain, domain) for domain in sorted({*self._readers, *self._splits}))
        for domain, (train, test) in self._splits.items():
            others = [
                name
                for name in self._readers
                if domain_of_split(name) == domain and name not in (train, test)
            ]
            unused = f"; left out: {some_of(others)}" if others else ""
            log.info(f"{domain} trains on {train}; {test} only measures it as a target{unused}")
        self.benchmark = Benchmark(OWN_DATA, domains, tasks=())

    def tasks(self, written: str | None = None) -> list[Task]:
        """The tasks written as `SOURCE:TARGET,...`, or the dataset's own."""
        pairs = self._parse(written) if written else None
        if self._choices != NO_CHOICES:
            named = [each for sources, target in pairs or () for each in (*sources, target)]
            check_choices(
                self._choices, [self._reader(each, train=True) for each in named or self._whole_domains]
            )
        return [self._task(*pair) for pair in dict.fromkeys(pairs or self._default_pairs())]

    @property
    def _whole_domains(self) -> list[Domain]:
        """Without those that are one split of another."""
        return [each for each in self.benchmark.domains if domain_of_split(each.name) not in self._splits]

    def _domain(self, name: str) -> Domain:
        domains = self.benchmark.domains
        found = [domain for domain in domains if name in domain.names] or [
            domain for domain in domains if plain(name) in map(plain, domain.names)
        ]
        if len(found) != 1:
            raise unknown("domain", name, [domain.name for domain in domains])
        return found[0]

    def _parse(self, written: str) -> list[Pair]:
        pairs = []
        for sources, target in written_tasks(written, (each.name for each in self.benchmark.domains)):
            domains = [self._domain(name) for name in (*sources, target)]
            if same := [each.name for each in domains if domains.count(each) > 1]:
                raise InputError(f"a task needs two different domains, not {same[0]} twice")
            pairs.append((tuple(domains[:-1]), domains[-1]))
        return pairs

    def _default_pairs(self) -> list[Pair]:
        if self.benchmark.tasks:
            return self._parse(",".join(map(":".join, self.benchmark.tasks)))
        labelled = self._labelled_domains()
        # A partly labelled domain is only a target. If none can be a source, the first is kept for its error.
        faults = {domain: self._fault_as_source(domain) for domain in labelled}
        sources = [domain for domain in labelled if not faults[domain]] or labelled[:1]
        for domain in labelled:
            if domain not in sources:
                log.warning(f"{domain.name} is only a target, as a source {faults[domain]}")
        return [
            ((source,), target) for source in sources for target in self._whole_domains if source != target
        ]

    def _labelled_domains(self) -> list[Domain]:
        readers = {self._reader(domain, train=True): domain for domain in self._whole_domains}
        tables = [reader for reader in readers if isinstance(reader, TableReader)]
        possible = [readers[each] for each in (possible_sources(tables) if tables else readers)]
        if labelled := [domain for domain in possible if self._index(domain).classes]:
            return labelled
        how = next(iter(readers)).how_to_label
        raise InputError(f"no domain in {self.root} has labels, so none can be the source; {how}")

    def _fault_as_source(self, domain: Domain) -> str | None:
        index = self._index(domain)
        if not index.classes:
            return f"needs labels; {index.reader.how_to_label}"
        marks = marks_of_no_label(index)
        if unlabelled := [row for row, label in enumerate(index.labels) if label is None or label in marks]:
            first = sorted(index.table.take(unlabelled).to_pylist(), key=lambda row: row["position"])
            names = some_of([row["name"] for row in first], _MOST_ROWS_NAMED)
            why = f" ({marks[0]!r} is taken to mean none)" if marks else ""
            return f"can have no {index.reader.noun} without a class, such as {names}{why}"
        if isinstance(index.reader, TableReader) and index.reader.roles.label and are_measurements(index):
            return (
                f"needs classes, and its column {index.reader.roles.label.name!r} holds measurements "
                f"({len(index.classes):,} different numbers); regression is not supported, "
                "so group them into classes, or name another column with --label"
            )
        if len(index.classes) < 2:
            return "needs at least two classes"
        if len(index.classes) > MOST_CLASSES:
            return f"can have at most {MOST_CLASSES:,} classes, not {len(index.classes):,}"
        return None

    def _task(self, sources: tuple[Domain, ...], target: Domain) -> Task:
        for domain in sources:
            if fault := self._fault_as_source(domain):
                raise InputError(f"the source {domain.name} {fault}")
            report_vague_classes(self._index(domain))
        source_domain, source = sources[0], self._index(sources[0])
        if sources[1:]:
            parts = {each.name: self._read_like(source, each) for each in sources[1:]}
            source = merged(spelt_alike({source_domain.name: source} | parts))
            name, short = ("+".join(getattr(each, key) for each in sources) for key in ("name", "short"))
            source_domain = Domain(name, short, backbone=min(each.backbone for each in sources))
        has_test = self.benchmark.name == "digits" or target.name in self._splits
        test = in_terms_of(source, self._read_like(source, target, train=False)) if has_test else None
        return Task(source_domain, target, source, in_terms_of(source, self._read_like(source, target)), test)

    def _read_like(self, source: Index, domain: Domain, *, train: bool = True) -> Index:
        reader = self._reader(domain, train)
        if isinstance(reader, ImageReader) != isinstance(source.reader, ImageReader):
            raise InputError(
                f"{source.reader.title} holds {source.reader.noun}, and {domain.name} {reader.noun}"
            )
        if isinstance(reader, TableReader) and source.reader.columns:
            return build_index(reader.matched_to(source.reader.columns))
        return self._index(domain, train=train)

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
            train_split, test_split = self._splits.get(domain.name, (domain.name, domain.name))
            return self._readers[train_split if train else test_split]()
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
