"""Everything that is derived from a record. It can be deleted and made again."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from sweeps.record.store import Record
from sweeps.reports.comparison import Comparison
from sweeps.reports.effects import Effects
from sweeps.reports.latex import as_latex
from sweeps.reports.markdown import as_markdown
from sweeps.reports.numbers import arm_numbers
from sweeps.reports.page import report_page, side_by_side_page, write_report
from sweeps.reports.results import Results
from sweeps.reports.searches import write_studies
from sweeps.reports.side_by_side import SideBySide
from sweeps.reports.tables import TextTable, arm_table
from uda_core.errors import InputError
from uda_core.files import write_whole
from uda_core.spreadsheets import csv_text

_TABLE_ENDINGS = (".md", ".tex", ".csv")
Numbers = list[list[Any]]


def write_outputs(record: Record) -> None:
    results = Results(record)
    results.write()
    comparison = Comparison(results)
    effects = Effects(comparison)
    tables: dict[str, tuple[TextTable, Numbers]] = {"arms": (arm_table(comparison), arm_numbers(comparison))}
    if effects.levels:
        tables["effects"] = (main := effects.main()).table(), main.numbers()
        for number, table in enumerate(effects.two_way(), start=1):
            texts = [[row[column] for column in table.columns] for row in table.rows]
            tables[f"two_way_{number}"] = table, [[column.title for column in table.columns], *texts]
    for (name, (table, numbers)), ending in product(tables.items(), _TABLE_ENDINGS):
        label = record.plan.presentation.space + ("" if name == "arms" else f"-{name}")
        write_whole(record.folder / "tables" / f"{name}{ending}", _formatted(table, numbers, ending, label))
    if record.plan.searched_arms:
        write_studies(record, record.folder / "optuna.journal")
    write_report(comparison)


def write_to(path: Path, records: Sequence[Record], columns: Sequence[str]) -> None:
    """The page or the table of one sweep or several, as the file's ending says. Records are only read."""
    if (ending := path.suffix.lower()) not in (".html", *_TABLE_ENDINGS):
        raise InputError(f"--to should end in .html, {', '.join(_TABLE_ENDINGS)}, not {path.name!r}")
    first, *others = comparisons = [Comparison(Results(record)) for record in records]
    if not others and ending == ".html":
        text = report_page(first, columns)
    elif not others:
        text = _formatted(arm_table(first, columns), arm_numbers(first), ending, path.stem)
    elif ending == ".html":
        text = side_by_side_page(SideBySide(comparisons), columns)
    elif contrasts := SideBySide(comparisons).contrasts():
        text = _formatted(contrasts.table().with_columns(columns), contrasts.numbers(), ending, path.stem)
    else:
        raise InputError("these sweeps share no task with the same labelled data, so no table can hold them")
    write_whole(path, text)


def _formatted(table: TextTable, numbers: Numbers, ending: str, label: str) -> str:
    if ending == ".csv":
        return csv_text(numbers)
    return as_latex(table, label) if ending == ".tex" else as_markdown(table)
