"""CSV as people save it: any usual separator, a header or none, titles, blank rows and decimal commas."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute
from pyarrow import csv as arrow_csv

from uda_core.datasets.names import composed, without_missing
from uda_core.datasets.tables.columns import Column, Table, check_width, label_rank
from uda_core.errors import InputError

# A comma may be a decimal mark, so any other separator that fits comes first.
_SEPARATORS = "\t;|, "
_SAMPLED_LINES = 30
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_DECIMAL_COMMA = r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_SUMMARIES = ("total", "totals", "grand total")
_BLOCK_BYTES = 16 << 20
# Under the wrong separator, a whole line is one field.
csv.field_size_limit(max(csv.field_size_limit(), _BLOCK_BYTES))


def parse_numbers(cells: pa.Array) -> NDArray[np.float64]:
    """NaN for whatever is not a number."""
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        cells = compute.replace_substring(cells, "−", "-")
        is_number = compute.match_substring_regex(cells, _NUMBER)
        numbers = compute.if_else(is_number, cells, None).cast(pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def read_delimited(
    path: Path, text: str, known_names: Collection[str], separators: str = _SEPARATORS
) -> Table:
    """`known_names` make a header of a first row that could pass for numbers, such as wavelengths."""
    cells, separator = _cells(path, text, separators)
    if (last := cells[0][-1].as_py() or "").lower() in _SUMMARIES:
        raise InputError(f"{path} ends in a row called {last!r}, which is no sample; delete it")
    numbers = _numbers(cells, separator)
    first_row = [composed(column[0].as_py() or "") for column in cells]
    # pandas heads the columns of an array 0, 1, 2 and so on, which names nothing.
    written = [name for name in first_row if name]
    counts = (
        [*map(str, range(start, start + len(written)))] for start in (0, 1) if len(written) > 2 + 2 * start
    )
    is_numbered = written in counts
    is_known = bool(known_names) and {*known_names} <= {*first_row}
    has_header = is_known or (not is_numbered and _is_header(first_row, cells, numbers))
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


def _separator(lines: list[str], separators: str) -> tuple[str, int]:
    """The first that splits most lines alike, and into how many cells. A lone column of text has none."""
    found, best = ("\t", 1), 0.0
    for separator in separators:
        rows = list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), _SAMPLED_LINES))
        # Reversed, so that in a tie the table counts for more than its title.
        width, count = Counter(map(len, reversed(rows))).most_common(1)[0]
        is_sentence = (
            separator == " " and 2 * sum(bool(re.search(r"\d", cell)) for cell in rows[-1]) < width - 1
        )
        # A later one must fit far better, as when the first was only punctuation in texts.
        if width > 1 and (fit := count / len(rows)) >= max(0.5, best + 0.25) and not is_sentence:
            found, best = (separator, width), fit
    return found


def _records(lines: list[str], separator: str, width: int) -> list[str]:
    """Each row's text. A quoted cell may span lines."""
    if not any(line.count('"') % 2 for line in lines):
        return lines
    if separator == "\t" and width > 1 and all(line.count("\t") == width - 1 for line in lines if line):
        # Every line is a whole row, so a lone quote is part of a text.
        return [line.replace('"', "'") if line.count('"') % 2 else line for line in lines]
    reader = csv.reader(lines, delimiter=separator)
    ends = [reader.line_num for _ in reader]
    return ["\n".join(lines[start:end]) for start, end in pairwise([0, *ends])]


def _table_lines(path: Path, text: str, separators: str) -> tuple[list[str], str, int]:
    """The rows that are not blank, titles or comments; their separator; and the number of columns."""
    lines = text.rstrip("\x1a").split("\n")
    if not (filled := [line for line in lines if line.strip(_SEPARATORS)]):
        raise InputError(f"{path} is empty")
    separator, width = _separator(filled, separators)
    check_width(path, width)
    records = [each for each in _records(lines, separator, width) if each.strip('"' + _SEPARATORS)]
    rows = list(csv.reader(records[:_SAMPLED_LINES], delimiter=separator, skipinitialspace=True))
    most = max((sum(map(bool, row)) for row in rows), default=0)

    def is_title(row: list[str]) -> bool:
        """It is one cell, which a spreadsheet pads with empty ones."""
        return (len(row) == 1 and width > 1) or (sum(map(bool, row)) == 1 and most > 2)

    first = next((at for at, row in enumerate(rows) if not is_title(row)), 0)
    # NumPy writes a header as a comment.
    kept = [
        line.removeprefix("# ")
        for line in records[first:]
        if not line.startswith("# ") or line[2:].count(separator) == width - 1
    ]
    if not kept:
        raise InputError(f"{path} is empty")
    # R leaves out the heading of its rows' names.
    if len(rows[first]) == width - 1 and not re.search(r"\d\.\d", kept[0]):
        kept[0] = separator + kept[0]
    return kept, separator, width


def _cells(path: Path, text: str, separators: str) -> tuple[list[pa.Array], str]:
    """The columns as trimmed text, without those that are wholly empty; and the separator."""
    lines, separator, width = _table_lines(path, text, separators)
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


def _is_header(first_row: list[str], cells: list[pa.Array], numbers: list[NDArray[np.float64]]) -> bool:
    """It is if it does not fit the rows below it."""

    def is_lone(place: int) -> bool:
        return not compute.any(compute.equal(cells[place][1:], cells[place][0]), min_count=0).as_py()

    # A class may be called `target` or `y`, but then it is found in other rows too.
    if any(label_rank(name) is not None and is_lone(place) for place, name in enumerate(first_row)):
        return True
    first, below = (
        np.hstack([each[0] for each in numbers]),
        np.hstack([each[1:_SAMPLED_LINES] for each in numbers]),
    )
    numeric = np.isfinite(below).any(0) if len(below) else np.ones(len(first), bool)
    named = np.isnan(first) & [name is not None for name in without_missing(first_row)]
    if 2 * named[numeric].sum() > numeric.sum():
        return True
    # A word that heads a column of other, repeated words.
    words = (at for at, column in enumerate(cells) if named[at] and 2 * len(column.unique()) <= len(column))
    heads_classes = any(map(is_lone, words))
    if not numeric.any():
        return heads_classes
    # Wavelengths, years or the numbers of columns: they tend to come in order, and to look unlike the values.
    is_number = numeric & np.isfinite(first)
    first, below = first[is_number], below[:, is_number]
    if len(first) < 2 or len(below) < 3 or len(set(first)) < len(first):
        return False
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    is_odd = (abs(first - first.clip(low, high)) > high - low) | ((first % 1 == 0) & (below % 1 > 0).all(0))
    in_order = len(first) > 2 and abs(np.sign(np.diff(first)).sum()) == len(first) - 1
    signs = (heads_classes, in_order, 2 * is_odd.sum() > len(first), len(first) > 3 and is_odd.all())
    return sum(map(bool, signs)) > 1
