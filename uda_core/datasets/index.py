"""A domain's rows, sorted by a hash of their content so that their order gives no class away."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from uda_core.cache import cache_file, cache_name, cached
from uda_core.datasets.names import as_number
from uda_core.datasets.readers import Reader, changed_while_read
from uda_core.files import digest
from uda_core.progress import tracked

_VERSION = 2
# Scores look at this many first rows of a larger domain.
_SAMPLED = 4096


@dataclass(frozen=True)
class Index:
    reader: Reader
    table: pa.Table
    """`id` (a hash of the row's content), `name`, `label`, and the row's `position` in the reader."""
    signature: str
    """The reader's, as it was when the rows were hashed."""
    parts: Mapping[str, "Index"] = field(default_factory=dict)
    """Of several sources, each by name. `position` then counts through their rows in turn."""

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def ids(self) -> list[str]:
        return list(self.table["id"].to_pylist())

    @cached_property
    def labels(self) -> list[str | None]:
        return list(self.table["label"].to_pylist())

    @cached_property
    def classes(self) -> list[str]:
        """Numbers go by value, so that classes counted from 0 and from 1 come in one order."""
        names = {label for label in self.labels if label is not None}
        return sorted(names, key=lambda name: (as_number(name) or 0, name))

    @property
    def positions(self) -> list[int]:
        return list(self.table["position"].to_pylist())

    @cached_property
    def content_fingerprint(self) -> str:
        return digest(self.ids)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.ids, self.labels)

    def relabelled(self, renamed: Mapping[str, str | None]) -> "Index":
        if all(old == new for old, new in renamed.items()):
            return self
        labels = pa.array([label and renamed.get(label, label) for label in self.labels], pa.string())
        place = self.table.schema.get_field_index("label")
        return replace(self, table=self.table.set_column(place, "label", labels))

    def check_unchanged(self) -> None:
        """Call it after reading rows that will be cached under these hashes."""
        if self.reader.signature() != self.signature:
            raise changed_while_read(self.reader.title)


def merged(parts: Mapping[str, Index]) -> Index:
    """Several sources as one. The first one's reader stands for them all."""
    tables = [each.table for each in parts.values()]
    columns = {
        key: pa.chunked_array([each[key].combine_chunks() for each in tables]) for key in ("id", "label")
    }
    names = [f"{domain}/{name}" for domain, each in parts.items() for name in each.table["name"].to_pylist()]
    table = pa.table(
        {"id": columns["id"], "name": names, "label": columns["label"], "position": range(len(names))}
    )
    return replace(next(iter(parts.values())), table=_in_order(table), parts=parts)


def _in_order(table: pa.Table) -> pa.Table:
    ordered = table.sort_by([("id", "ascending"), ("label", "ascending")])
    if len(table) <= _SAMPLED:
        return ordered
    # Sorting puts copies of a row side by side. Scatter them, so that the first rows are a random sample.
    keys, copies = [], Counter[str]()
    for row in ordered["id"].to_pylist():
        keys.append(digest(row, copies[row]) if copies[row] else row)
        copies[row] += 1
    return ordered.take(sorted(range(len(keys)), key=keys.__getitem__))


def build_index(reader: Reader) -> Index:
    """Hash every row, unless the files are unchanged since the last time."""

    def write(path: Path) -> None:
        entries = reader.entries()
        ids = [reader.content_id(row) for row in tracked(f"Reading {reader.title}", len(entries))]
        names = [each.name for each in entries]
        labels = pa.array([each.label for each in entries], pa.string())
        table = pa.table({"id": ids, "name": names, "label": labels, "position": range(len(entries))})
        Index(reader, table, signature).check_unchanged()
        parquet.write_table(_in_order(table), path)

    signature = reader.signature()
    name = cached(cache_name("index/{}.parquet", signature, version=_VERSION), write)
    return Index(reader, parquet.ParquetFile(cache_file(name)).read(), signature)
