"""CSV as people save it: any usual separator, a header or none, titles, blank rows and decimal commas."""

import csv
import io
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute
from pyarrow import csv as arrow_csv

from uda_core.datasets.names import composed
from uda_core.datasets.tables.columns import Column, Table, check_width, label_rank
from uda_core.errors import InputError
from uda_core.files import read_text

# A comma may be a decimal mark, so any other separator that fits comes first.
_SEPARATORS = "\t;|, "
_SAMPLED_LINES = 30
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_DECIMAL_COMMA = r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_SUMMARIES = ("total", "totals", "grand total")
_BLOCK_BYTES = 16 << 20


def parse_numbers(cells: pa.Array) -> NDArray[np.float64]:
    """NaN for whatever is not a number."""
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        cells = compute.replace_substring(cells, "−", "-")
        is_number = compute.match_substring_regex(cells, _NUMBER)
        numbers = compute.if_else(is_number, cells, None).cast(pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def read_delimited(path: Path, known_names: Collection[str]) -> Table:
    """`known_names` make a header of a first row that could pass for numbers, such as wavelengths."""
    cells, separator = _cells(path)
    if (last := cells[0][-1].as_py() or "").lower() in _SUMMARIES:
        raise InputError(f"{path} ends in a row called {last!r}, which is no sample; delete it")
    numbers = _numbers(cells, separator)
    first_row = [composed(column[0].as_py() or "") for column in cells]
    sample = np.hstack([column[:_SAMPLED_LINES] for column in numbers])
    # A class may be called `target` or `y`, but then it is found in other rows too.
    names_a_label = any(
        label_rank(name) is not None and name not in column[1:].to_pylist()
        for name, column in zip(first_row, cells, strict=True)
    )
    has_header = names_a_label or _is_header(first_row, sample, known_names)
    # pandas heads the columns of an array 0, 1, 2 and so on, which names nothing.
    written = [name for name in first_row if name]
    is_numbered = len(written) > 2 and written == list(map(str, range(len(written))))
    start = int(has_header or is_numbered)
    names = first_row if has_header else map(str, range(1, len(cells) + 1))
    columns = [
        Column(name, values[start:], texts[start:])
        for name, values, texts in zip(names, numbers, cells, strict=True)
    ]
    return Table(path, columns, has_header)


def _numbers(cells: list[pa.Array], separator: str) -> list[NDArray[np.float64]]:
    if separator != "," and any(_has_decimal_commas(column, separator) for column in cells):
        # A point is then a thousands mark or a mistake, and becomes text that is refused.
        without_points = (compute.replace_substring(column, ".", "?") for column in cells)
        cells = [compute.replace_substring(column, ",", ".") for column in without_points]
    return [parse_numbers(column)[:, None] for column in cells]


def _has_decimal_commas(cells: pa.Array, separator: str) -> bool:
    """1,234 may be a thousand and more, except between the semicolons that go with decimal commas."""
    found = cells.filter(compute.match_substring_regex(cells, _DECIMAL_COMMA))
    return len(found) > 0 and (
        separator == ";" or not compute.all(compute.match_substring_regex(found, _THOUSANDS)).as_py()
    )


def _table_lines(path: Path) -> tuple[list[str], str, int]:
    """The lines that are not blank, titles or comments; their separator; and the number of columns."""
    lines = [line for line in read_text(path).rstrip("\x1a").split("\n") if line.strip('"' + _SEPARATORS)]
    if not lines:
        raise InputError(f"{path} is empty")
    for separator in _SEPARATORS:
        rows = list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), _SAMPLED_LINES))
        # Reversed, so that in a tie the table counts for more than its title.
        width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
        if width > 1:
            break
    check_width(path, width)
    # A title is one cell, which a spreadsheet pads with empty ones.
    filled = [sum(map(bool, row)) for row in rows]
    is_title = [
        len(row) == 1 < width or count == 1 < max(filled) - 1 for row, count in zip(rows, filled, strict=True)
    ]
    # NumPy writes a header as a comment.
    kept = [
        line.removeprefix("# ")
        for line in lines[is_title.index(False) :]
        if not line.startswith("# ") or line[2:].count(separator) == width - 1
    ]
    return kept, separator, width


def _cells(path: Path) -> tuple[list[pa.Array], str]:
    """The columns as trimmed text, without those that are wholly empty; and the separator."""
    lines, separator, width = _table_lines(path)
    names = [str(place) for place in range(width)]
    ragged: list[arrow_csv.InvalidRow] = []

    def note(row: arrow_csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    table = arrow_csv.read_csv(
        io.BytesIO("\n".join([*lines, ""]).encode()),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=note),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if ragged:
        row = ragged[0]
        raise InputError(f"{path}: the row {row.text[:40]!r} has {row.actual_columns} cells, not {width}")
    trimmed = [compute.utf8_trim(column.combine_chunks(), ' \t\xa0"') for column in table.columns]
    columns = [compute.if_else(compute.equal(column, ""), None, column) for column in trimmed]
    if not (filled := [column for column in columns if column.null_count < len(column)]):
        raise InputError(f"{path} is empty")
    return filled, separator


def _is_header(first_row: list[str], numbers: NDArray[np.float64], known_names: Collection[str]) -> bool:
    """It is if it names the known columns, or has text above most of the numbers."""
    if known_names and {*known_names} <= {*first_row}:
        return True
    # Numbered columns beside a named one, as pandas writes an array that was given a column of classes.
    counted = numbers[0][np.isfinite(numbers[0])]
    if len(counted) > 2 and np.array_equal(counted, range(len(counted))) and any(map(str.isalpha, first_row)):
        return True
    numeric = np.isfinite(numbers[1:]).any(0) if len(numbers) > 1 else np.ones(len(first_row), bool)
    named = np.isnan(numbers[0]) & np.array([bool(name) for name in first_row])
    return bool(2 * named[numeric].sum() > numeric.sum())
