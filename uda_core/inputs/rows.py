"""Prepared rows as memory-mapped Arrow files."""

import math
import mmap
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from uda_core.errors import InputError

_CHUNK_BYTES = 32 << 20
LARGE_BYTES = 1 << 30


def write_rows(path: Path, rows: Iterable[NDArray[Any]], title: str = "") -> None:
    """Store arrays of one shape, holding no more than a chunk of them in memory."""
    remaining = iter(rows)
    chunk = [next(remaining)]
    first = chunk[0]
    chunk_rows = math.ceil(_CHUNK_BYTES / first.nbytes)
    row_type = pa.fixed_shape_tensor(pa.from_numpy_dtype(first.dtype), first.shape)
    schema = pa.schema([("row", row_type)], {"title": title})
    with pa.ipc.new_file(str(path), schema) as writer:
        while chunk := chunk + list(islice(remaining, chunk_rows - len(chunk))):
            storage = pa.FixedSizeListArray.from_arrays(np.stack(chunk).ravel(), first.size)
            writer.write(pa.record_batch([schema[0].type.wrap_array(storage)], schema=schema))
            chunk = []


class Rows:
    """The arrays that `write_rows` stored. Only the pages that are read enter memory."""

    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self._content = pa.py_buffer(self._map)
            table = pa.ipc.open_file(self._content).read_all()
        except ValueError:  # Arrow's errors are among these.
            raise InputError(f"{path} is damaged; delete it to have it made again") from None
        column = table.column(0)
        self.title: str = (table.schema.metadata or {}).get(b"title", b"").decode()
        self.shape = tuple(column.type.shape)
        self._chunks = [chunk.storage.values.to_numpy().reshape(-1, *self.shape) for chunk in column.chunks]
        self._length = len(column)

    def __len__(self) -> int:
        return self._length

    def take(self, positions: Iterable[int]) -> NDArray[Any]:
        size = len(self._chunks[0])
        return np.array([self._chunks[position // size][position % size] for position in positions])

    @property
    def may_be_cold(self) -> bool:
        """Whether it is so large that its rows may have to come from the disk each time."""
        return len(self._map) > LARGE_BYTES

    def prefetch(self, positions: Iterable[int]) -> None:
        """Have the system read these rows, all at once and without waiting for them."""
        size = len(self._chunks[0])
        for row in (self._chunks[position // size][position % size] for position in positions):
            start = row.ctypes.data - self._content.address
            self._map.madvise(
                mmap.MADV_WILLNEED, start - start % mmap.PAGESIZE, row.nbytes + start % mmap.PAGESIZE
            )

    def first(self, count: int) -> NDArray[Any]:
        """A random sample, as rows are ordered by a hash of their content."""
        return self.take(range(len(self))[:count])

    def all(self) -> NDArray[Any]:
        return self.take(range(len(self)))

    def batches(self, size: int) -> Iterator[NDArray[Any]]:
        positions = range(len(self))
        return (self.take(positions[start : start + size]) for start in positions[::size])
