"""A domain's rows in an order that follows their content, and so tells nothing of their classes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from uda_core.data.cache import cache_file, cached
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
        return sorted({label for label in self.labels if label is not None})

    @cached_property
    def content_fingerprint(self) -> str:
        return digest(self.ids)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.ids, self.labels)


def index_source(source: Source) -> Index:
    """Hash every row, unless the source is unchanged since the last time."""

    def write(path: Path) -> None:
        entries = source.entries()
        table = pa.table(
            {
                "id": [source.content_id(position) for position in range(len(entries))],
                "name": [entry.name for entry in entries],
                "label": pa.array([entry.label for entry in entries], pa.string()),
                "position": range(len(entries)),
            }
        )
        parquet.write_table(table.sort_by([("id", "ascending"), ("label", "ascending")]), path)

    name = cached(f"index/{source.signature()}.parquet", write)
    return Index(source, parquet.ParquetFile(cache_file(name)).read())
