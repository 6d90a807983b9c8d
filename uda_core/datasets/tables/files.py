"""Reading a table's file, whatever its format, through that format's library."""

import csv
import io
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import compute, parquet

from uda_core.datasets.names import composed, folded
from uda_core.datasets.readers import changed_while_read, file_stamp
from uda_core.datasets.tables.arrays import array_files, read_arrays
from uda_core.datasets.tables.columns import Column, Table, check_width
from uda_core.datasets.tables.delimited import parse_numbers, read_delimited
from uda_core.datasets.tables.format import ColumnChoices
from uda_core.errors import InputError, one_line

_ARRAYS, SHEETS = (".mat", ".npy", ".npz"), (".ods", ".xls", ".xlsx")
TABLE_SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".parquet", *SHEETS, *_ARRAYS)
MOST_BYTES = 4 << 30


def table_name(path: Path) -> str | None:
    """The file's name without its ending. None if it is no table."""
    return next((path.name[: -len(end)] for end in TABLE_SUFFIXES if path.name.lower().endswith(end)), None)


def read_table(path: Path, choices: ColumnChoices, known_names: Collection[str] = ()) -> Table:
    suffix, files = path.suffix.lower(), array_files(path).values()
    stamp = list(map(file_stamp, files))
    _check_size(path, path.stat().st_size)
    try:
        if suffix in _ARRAYS:
            table = read_arrays(path, choices)
        elif suffix == ".parquet":
            table = from_arrow(path, parquet.ParquetFile(path).read())
        elif suffix in SHEETS:
            table = read_delimited(path, sheet_text(path), known_names, separators="\t")
        else:
            table = read_delimited(path, _text(path), known_names)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each format's library raises its own kinds.
        raise InputError(f"{path} cannot be read: {one_line(error)}") from None
    if stamp != list(map(file_stamp, files)):
        raise changed_while_read(path)
    return as_chosen(replace(table, stamp=stamp), choices)


def _check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{path} is larger than a table may be ({MOST_BYTES >> 30} GiB)")


def _text(path: Path) -> str:
    content = io.BytesIO()
    with pa.input_stream(path) as stream:
        while content.write(stream.read(1 << 24)):
            _check_size(path, content.tell())
    content.seek(0)
    return io.TextIOWrapper(content, encoding="utf-8-sig").read()


def sheet_text(path: Path) -> str:
    """As CSV, since a sheet has the same titles and blank rows."""
    from python_calamine import CalamineWorkbook

    book, text = CalamineWorkbook.from_path(path), io.StringIO()
    every = ((name, book.get_sheet_by_name(name, load_merged_cells=False)) for name in book.sheet_names)
    sheets = {name: rows for name, sheet in every if (rows := sheet.to_python())}
    if len(sheets) > 1:
        raise InputError(f"{path} has the sheets {', '.join(sheets)}; save each domain as a file of its own")
    for row in next(iter(sheets.values()), []):
        cells = (repr(cell).removesuffix(".0") if isinstance(cell, float) else cell for cell in row)
        csv.writer(text, delimiter="\t", lineterminator="\n").writerow(cells)
    return text.getvalue()


def as_chosen(table: Table, choices: ColumnChoices) -> Table:
    """Checked, and under `--label` and `--drop`. A target need not have the columns that those name."""
    path = table.path
    if not len(table):
        raise InputError(f"{path} has no rows")
    check_width(path, sum(column.width for column in table.columns))
    for name, count in Counter(column.name for column in table.columns if column.name).items():
        if count > 1:
            raise InputError(f"{path} has {count} columns called {name!r}")
    if not table.has_header:
        return table
    by_name = {folded(column.name): column for column in table.columns}
    by_name |= {column.name: column for column in table.columns}
    named = (choices.label, *choices.drop)
    label, *dropped = (by_name.get(name) or by_name.get(folded(name)) if name else None for name in named)
    if label and label in dropped:
        raise InputError(f"{label.name!r} is given to both --label and --drop")
    if label and label.width > 1:
        raise InputError(f"{path}: {label.name!r} holds vectors, so it cannot be the label")
    if not (kept := [column for column in table.columns if column not in dropped]) and not table.images:
        raise InputError(f"--drop leaves no column of {path}")
    left_out = tuple(each.name for each in dropped if each)
    return replace(table, columns=kept, label=label, may_guess_label=not choices.label, dropped=left_out)


def from_arrow(path: Path, stored: pa.Table) -> Table:
    columns, images = [], []
    for name, chunks in zip(stored.column_names, stored.columns, strict=True) if len(stored) else ():
        # Hugging Face stores a picture as a struct of its bytes and its path.
        if pa.types.is_struct(chunks.type) and {"bytes", "path"} <= {each.name for each in chunks.type}:
            columns.append(
                _column(f"{name} path", compute.struct_field(chunks, "path").combine_chunks(), path)
            )
            chunks = compute.struct_field(chunks, "bytes")
        if chunks.type in (pa.binary(), pa.large_binary()) and not _is_utf8(chunks):
            images.append(chunks)
        else:
            columns.append(_column(name, chunks.combine_chunks(), path))
    if len(images) > 1:
        raise InputError(f"{path} has {len(images)} columns of images; keep one")
    return Table(path, columns, has_header=True, images=images[0] if images else None)


def _is_utf8(cells: pa.ChunkedArray) -> bool:
    return "\ufffd" not in (cells[0].as_py() or b"\xff").decode(errors="replace")


def _column(name: str, cells: pa.Array, path: Path) -> Column:
    cells = cells.dictionary_decode() if isinstance(cells, pa.DictionaryArray) else cells
    cells = cells.storage if isinstance(cells, pa.ExtensionArray) else cells
    cells = cells.cast(pa.large_string()) if cells.type in (pa.binary(), pa.large_binary()) else cells
    kind, item = cells.type, getattr(cells.type, "value_type", pa.null())
    if pa.types.is_floating(item) or pa.types.is_integer(item):
        if cells.null_count or len(compute.list_value_length(cells).unique()) > 1:
            raise InputError(f"{path}: the column {name!r} has missing vectors, or ones of unequal length")
        return Column(name, cells.flatten().to_numpy(zero_copy_only=False).reshape(len(cells), -1))
    if any(test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)):
        numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    elif kind in (pa.bool_(), pa.string(), pa.large_string()):
        numbers = parse_numbers(cells)
    else:
        numbers = np.full(len(cells), np.nan)
    return Column(composed(name.strip()), numbers[:, None], cells)
