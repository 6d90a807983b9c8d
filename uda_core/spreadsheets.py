"""CSV in which the names that users chose stay text."""

import csv
import io
import re
from collections.abc import Iterable


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run text that starts like a formula. A class called -1 is only a number."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"-[0-9]+", text)
    return f"'{text}" if is_formula else text


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()
