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

from uda_core.data.names import composed
from uda_core.data.tables.columns import Column, Table, check_width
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
        numbers = compute.if_else(compute.match_substring_regex(cells, _NUMBER), cells, None).cast(
            pa.float64()
        )
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def read_delimited(path: Path, known_names: Collection[str]) -> Table:
    """`known_names` make a header of a first row that could pass for numbers, such as wavelengths."""
    text = read_text(path).rstrip("\x1a")
    lines = [line for line in text.split("\n") if line.strip('"' + _SEPARATORS) and not line.startswith("# ")]
    if not lines:
        raise InputError(f"{path} is empty")
    separator, width, titles = _dialect(lines)
    check_width(path, width)
    cells = _cells(path, lines[titles:], separator, width)
    if separator != "," and any(_has_decimal_commas(column, separator) for column in cells):
        # A point is then a thousands mark or a mistake, and becomes text that is refused.
        pointed = [compute.replace_substring(compute.replace_substring(c, ".", "?"), ",", ".") for c in cells]
    else:
        pointed = cells
    numbers = [parse_numbers(column)[:, None] for column in pointed]
    first_row = [composed(column[0].as_py() or "") for column in cells]
    has_header = _is_header(
        first_row, np.hstack([column[:_SAMPLED_LINES] for column in numbers]), known_names
    )
    names = first_row if has_header else [str(place) for place in range(1, len(cells) + 1)]
    columns = [
        Column(name, values[has_header:], written[int(has_header) :])
        for name, values, written in zip(names, numbers, cells, strict=True)
    ]
    if (last := cells[0][-1].as_py() or "").lower() in _SUMMARIES:
        raise InputError(f"{path} ends in a row called {last!r}, which is no sample; delete it")
    return Table(path, columns, has_header)


def _has_decimal_commas(cells: pa.Array, separator: str) -> bool:
    """1,234 may be a thousand and more, except between the semicolons that go with decimal commas."""
    found = cells.filter(compute.match_substring_regex(cells, _DECIMAL_COMMA))
    return len(found) > 0 and (
        separator == ";" or not compute.all(compute.match_substring_regex(found, _THOUSANDS)).as_py()
    )


def _dialect(lines: list[str]) -> tuple[str, int, int]:
    """The separator, the number of columns, and how many lines of titles come before the table."""
    for separator in _SEPARATORS:
        rows = list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), _SAMPLED_LINES))
        # Reversed, so that in a tie the table counts for more than its title.
        width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
        if width > 1:
            break
    filled = [sum(map(bool, row)) for row in rows]
    is_title = [
        count == 1 < max(filled) - 1 or len(row) == 1 < width for row, count in zip(rows, filled, strict=True)
    ]
    return separator, width, is_title.index(False)


def _cells(path: Path, lines: list[str], separator: str, width: int) -> list[pa.Array]:
    """The columns as trimmed text, without those that are wholly empty."""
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
    return [column for column in columns if column.null_count < len(column)]


def _is_header(first_row: list[str], numbers: NDArray[np.float64], known_names: Collection[str]) -> bool:
    if {"label", "class"} & set(map(str.lower, first_row)) or (
        known_names and {*known_names} <= {*first_row}
    ):
        return True
    # pandas numbers the columns of an array from 0.
    counted = numbers[0][np.isfinite(numbers[0])]
    if len(counted) > 2 and np.array_equal(counted, np.arange(len(counted))):
        return True
    numeric = np.isfinite(numbers[1:]).any(0) if len(numbers) > 1 else np.ones(len(first_row), bool)
    named = np.isnan(numbers[0]) & np.array([bool(name) for name in first_row])
    return bool(2 * named[numeric].sum() > numeric.sum())
