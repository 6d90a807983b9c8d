"""Reading a feature table from CSV, Parquet, NumPy's or MATLAB's files."""

import csv
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute, parquet

from uda_core.datasets.names import composed, folded
from uda_core.datasets.tables.columns import Column, Table, check_width, label_rank, names_an_id
from uda_core.datasets.tables.delimited import parse_numbers, read_delimited
from uda_core.datasets.tables.format import ColumnChoices
from uda_core.errors import InputError, one_line

TABLE_SUFFIXES = (".csv", ".mat", ".npz", ".parquet", ".tsv")
MOST_BYTES = 4 << 30
_FEATURE_NAMES = ("features", "fts", "feas", "fea", "x", "data", "embeddings")


def read_table(path: Path, choices: ColumnChoices, known_names: Collection[str] = ()) -> Table:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than a feature table may be ({MOST_BYTES >> 30} GiB)")
    suffix = path.suffix.lower()
    if suffix in (".npz", ".mat"):
        table = _from_arrays(path, _stored_arrays(path), choices)
    else:
        try:
            table = _read_parquet(path) if suffix == ".parquet" else read_delimited(path, known_names)
        except (pa.ArrowException, csv.Error) as error:
            raise InputError(f"{path} cannot be read: {one_line(error)}") from None
    if not len(table):
        raise InputError(f"{path} has no rows")
    check_width(path, sum(column.width for column in table.columns))
    for name, count in Counter(column.name for column in table.columns if column.name).items():
        if count > 1:
            raise InputError(f"{path} has {count} columns called {name!r}")
    return _as_chosen(table, choices)


def _as_chosen(table: Table, choices: ColumnChoices) -> Table:
    """A target need not have the columns that the user named, so a name that is absent is passed over."""
    if not table.has_header:
        return table
    by_name = {folded(column.name): column for column in table.columns}
    by_name |= {column.name: column for column in table.columns}
    named = (choices.label, *choices.drop)
    label, *dropped = (by_name.get(name) or by_name.get(folded(name)) if name else None for name in named)
    if label and label in dropped:
        raise InputError(f"{label.name!r} is given to both --label and --drop")
    if label and label.width > 1:
        raise InputError(f"{table.path}: {label.name!r} holds vectors, so it cannot be the label")
    if not (kept := [column for column in table.columns if column not in dropped]):
        raise InputError(f"--drop leaves no column of {table.path}")
    left_out = tuple(each.name for each in dropped if each)
    return replace(table, columns=kept, label=label, may_guess_label=not choices.label, dropped=left_out)


def _column(name: str, cells: pa.Array) -> Column:
    kind = cells.type
    if any(test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)):
        numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    elif pa.types.is_boolean(kind) or pa.types.is_string(kind) or pa.types.is_large_string(kind):
        numbers = parse_numbers(cells)
    else:
        numbers = np.full(len(cells), np.nan)
    return Column(composed(name.strip()), numbers[:, None], cells)


def _read_parquet(path: Path) -> Table:
    stored = parquet.ParquetFile(path).read()
    columns = []
    for name, chunks in zip(stored.column_names, stored.columns, strict=True) if len(stored) else ():
        cells = chunks.combine_chunks()
        cells = cells.dictionary_decode() if isinstance(cells, pa.DictionaryArray) else cells
        cells = cells.storage if isinstance(cells, pa.ExtensionArray) else cells
        item = getattr(cells.type, "value_type", pa.null())
        if pa.types.is_floating(item) or pa.types.is_integer(item):
            if cells.null_count or len(compute.list_value_length(cells).unique()) > 1:
                raise InputError(
                    f"{path}: the column {name!r} has missing vectors, or ones of unequal length"
                )
            vectors = cells.flatten().to_numpy(zero_copy_only=False).reshape(len(cells), -1)
            columns.append(Column(name, vectors.astype(np.float32)))
        else:
            columns.append(_column(name, cells))
    return Table(path, columns, has_header=True)


def _stored_arrays(path: Path) -> dict[str, NDArray[Any]]:
    from scipy.io import loadmat
    from scipy.sparse import issparse

    is_matlab = path.suffix.lower() == ".mat"
    try:
        with path.open("rb") as file:
            stored = dict(loadmat(file) if is_matlab else np.load(file, allow_pickle=False))
    except Exception as error:  # Each format's reader raises its own kinds.
        fix = "save it with -v7" if is_matlab else "save arrays of numbers or str with numpy.savez"
        raise InputError(f"{path} cannot be read ({one_line(error)}); {fix}") from None
    arrays = {name: array for name, array in stored.items() if not name.startswith("__")}
    return {name: array.toarray() if issparse(array) else array for name, array in arrays.items()}


def _from_arrays(path: Path, arrays: dict[str, NDArray[Any]], choices: ColumnChoices) -> Table:
    """One matrix of features, with whatever other arrays name or label its rows."""
    labels = {name for name in arrays if label_rank(name) is not None or name == choices.label}
    numeric = (name for name, array in arrays.items() if array.size and array.dtype.kind in "biuf")
    matrices = [name for name in numeric if arrays[name].ndim > 1 and name not in labels]
    found = [name for name in matrices if name.lower() in _FEATURE_NAMES] or [
        name for name in matrices if max(arrays[name].shape) < arrays[name].size
    ]
    if len(found) != 1:
        raise InputError(f"{path} holds {', '.join(arrays) or 'nothing'}; call its matrix of rows `features`")
    matrix = arrays.pop(found[0])
    columns = [Column("features", matrix.reshape(len(matrix), -1).astype(np.float32))]
    for name, array in arrays.items():
        # numpy.savez(file, features, labels) gives the labels no name of their own.
        name = "label" if name == "arr_1" and len(arrays) == 1 else name
        is_label = label_rank(name) is not None or name == choices.label
        if is_label and _is_one_hot(array):
            array = array.argmax(1)
        if array.size == len(matrix) and (is_label or names_an_id(name)):
            columns.append(_column(name, pa.array([_cell(value) for value in array.ravel()], pa.string())))
        elif name.lower() in ("label", "labels", "y"):
            raise InputError(
                f"{path} has {array.size:,} values in {name!r} for the {len(matrix):,} rows of {found[0]!r}"
            )
    return Table(path, columns, has_header=True)


def _is_one_hot(array: NDArray[Any]) -> bool:
    is_matrix = array.ndim == 2 and min(array.shape) > 1 and array.dtype.kind in "biuf"
    return is_matrix and bool(np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all())


def _cell(value: Any) -> str | None:
    """MATLAB wraps each cell of text in an array of its own."""
    item = np.asarray(value).item() if np.size(value) == 1 else None
    if item is None or item != item:
        return None
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)
