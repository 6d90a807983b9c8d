"""A dataset by name or folder: its domains, its tasks, and each task's rows."""

import logging
from dataclasses import dataclass
from pathlib import Path

from uda_core.data import digits
from uda_core.data.catalogue import BENCHMARKS, Benchmark, Domain
from uda_core.data.folders import folder_entries, subfolders
from uda_core.data.index import Index, index_source
from uda_core.data.layouts import benchmark_source, plain
from uda_core.data.sources import FileSource, Source
from uda_core.errors import InputError, unknown

log = logging.getLogger(__name__)
OWN_DATA = "folder"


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
    def default_backbone(self) -> str:
        backbones = (self.source_domain.backbone, self.target_domain.backbone)
        # A coloured domain on either side needs the coloured digit net.
        return "dtn" if "dtn" in backbones else backbones[0]


class Dataset:
    def __init__(self, name: str, data_root: Path | None = None) -> None:
        """`name` is a benchmark, or a folder with one sub-folder for each domain."""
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
        domains = tuple(Domain(folder.name, folder.name) for folder in subfolders(self.root))
        if len(domains) < 2:
            raise InputError(f"{name} needs a sub-folder for each of at least two domains")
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
        pairs = []
        for task in filter(str.strip, written.split(",")):
            sides = task.replace("->", ":").replace("→", ":").split(":")
            if len(sides) != 2:
                raise InputError(f"the task {task!r} should be written SOURCE:TARGET")
            source, target = (self._domain(side.strip()) for side in sides)
            if source == target:
                raise InputError(f"the task {task!r} needs two different domains")
            pairs.append((source, target))
        if not pairs:
            raise InputError(f"{written!r} names no task; write SOURCE:TARGET")
        return pairs

    def _default_pairs(self) -> list[tuple[Domain, Domain]]:
        if self.benchmark.tasks:
            return [(self._domain(source), self._domain(target)) for source, target in self.benchmark.tasks]
        domains = self.benchmark.domains
        labelled = [domain for domain in domains if self._index(domain).classes]
        if not labelled:
            raise InputError(f"no domain in {self.root} has class folders, so none can be the source")
        return [(source, target) for source in labelled for target in domains if source != target]

    def _task(self, source_domain: Domain, target_domain: Domain) -> Task:
        source = self._index(source_domain)
        if None in source.labels:
            name = source.table["name"][source.labels.index(None)].as_py()
            raise InputError(f"the source {source_domain.name} has images without a class, such as {name}")
        if len(source.classes) < 2:
            raise InputError(f"the source {source_domain.name} needs at least two classes")
        test = self._index(target_domain, train=False) if self.benchmark.name == "digits" else None
        target = self._index(target_domain)
        if foreign := sorted(set(target.classes) - set(source.classes)):
            log.warning(
                "%s lacks %d of %s's classes, such as %r; accuracy counts their rows as wrong",
                *(source_domain.name, len(foreign), target_domain.name, foreign[0]),
            )
        return Task(source_domain, target_domain, source, target, test)

    def _index(self, domain: Domain, *, train: bool = True) -> Index:
        if (domain.name, train) not in self._indexes:
            index = self._indexes[domain.name, train] = index_source(self._source(domain, train))
            if train:
                self._report_differences(domain, index)
        return self._indexes[domain.name, train]

    def _source(self, domain: Domain, train: bool) -> Source:
        if self.benchmark.name == "digits-mini":
            return digits.mini_source(domain.name)
        if self.benchmark.name == "digits":
            return digits.digit_source(domain.name, self.root, train=train)
        if self.root and self.benchmark.name == OWN_DATA:
            return FileSource(domain.name, self.root / domain.name, folder_entries(self.root / domain.name))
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
