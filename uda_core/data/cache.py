"""Prepared rows as memory-mapped Arrow files, written once and shared by every run on a machine."""

import math
import os
import shutil
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path
from rich.filesize import decimal

from uda_core.errors import InputError
from uda_core.files import replacing

_CHUNK_BYTES = 32 << 20


def cache_root() -> Path:
    return Path(os.environ.get("UDA_CACHE_DIR") or user_cache_path("uda-sweep")).expanduser().absolute()


def cached(name: str, write: Callable[[Path], object], size: int = 0) -> str:
    """Make sure that the cache has the file `name`, calling `write` in one process if it does not.

    `size` is the space that it will need.
    """
    path = cache_root() / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with lock_of(path):
            remove_scraps(path)
            if not path.exists():
                if size > (free := shutil.disk_usage(path.parent).free):
                    raise InputError(
                        f"the cache needs {decimal(size)} more, and {cache_root()} has {decimal(free)} free; "
                        "make room, as with `uda-sweep data --clear`, or set UDA_CACHE_DIR to another disk"
                    )
                with replacing(path) as scratch:
                    write(scratch)
    return name


def lock_of(path: Path) -> FileLock:
    return FileLock(path.with_name(f".{path.name}.lock"))


def remove_scraps(path: Path) -> None:
    for abandoned in path.parent.glob(f".{path.name}.*.partial"):
        abandoned.unlink()


def cache_file(name: str) -> Path:
    path = cache_root() / name
    if not path.exists():
        raise InputError(f"{path} is missing; every node must see the prepared data at UDA_CACHE_DIR")
    return path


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
            table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
        except pa.ArrowInvalid:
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
