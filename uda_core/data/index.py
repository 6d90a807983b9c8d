"""A domain's rows in an order that follows their content, and so tells nothing of their classes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from uda_core.data.cache import cache_file, cached
from uda_core.data.geometry import ANCHORS
from uda_core.data.names import as_number
from uda_core.data.progress import tracked
from uda_core.data.sources import Source
from uda_core.files import digest


@dataclass(frozen=True)
class Index:
    source: Source
    table: pa.Table
    """`id` (a hash of the row's content), `name`, `label`, and the row's `position` in the source."""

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
        return Index(self.source, self.table.set_column(place, "label", labels))


def _in_order(table: pa.Table) -> pa.Table:
    ordered = table.sort_by([("id", "ascending"), ("label", "ascending")])
    if len(table) <= ANCHORS:
        return ordered
    # Scores take the first rows for a random sample, which they are not while copies lie together.
    keys, copies = [], Counter[str]()
    for row in ordered["id"].to_pylist():
        keys.append(digest(row, copies[row]) if copies[row] else row)
        copies[row] += 1
    return ordered.take(sorted(range(len(keys)), key=keys.__getitem__))


def index_source(source: Source) -> Index:
    """Hash every row, unless the source is unchanged since the last time."""

    def write(path: Path) -> None:
        entries = source.entries()
        table = pa.table(
            {
                "id": [
                    source.content_id(position)
                    for position in tracked(f"Reading {source.title}", len(entries))
                ],
                "name": [entry.name for entry in entries],
                "label": pa.array([entry.label for entry in entries], pa.string()),
                "position": range(len(entries)),
            }
        )
        parquet.write_table(_in_order(table), path)

    name = cached(f"index/{source.signature()}.parquet", write)
    return Index(source, parquet.ParquetFile(cache_file(name)).read())
