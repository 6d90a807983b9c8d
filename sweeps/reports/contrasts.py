"""A table of rows that are each compared with another: a factor's levels, or the arms of several sweeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sweeps.reports.comparison import Cell, verdict
from sweeps.reports.statistics import Difference
from sweeps.reports.tables import (
    ARM,
    AVERAGE_COLUMN,
    DIFFERENCE,
    VERDICT,
    TableColumn,
    TextTable,
    cell_text,
    difference_text,
    figure_column,
    leading_cells,
)

_AGAINST = TableColumn("against", "verdict")


@dataclass(frozen=True)
class Contrast:
    name: str
    by_task: Sequence[Cell]
    group: str
    against: str | None = None
    difference: Difference | None = None

    @property
    def cells(self) -> list[Cell]:
        return [*self.by_task, Cell.averaging(self.by_task)]


@dataclass(frozen=True)
class Contrasts:
    title: str
    caption: str
    notes: list[str]
    tasks: Sequence[str]
    rows: Sequence[Contrast]
    accuracy: bool = True

    def table(self) -> TextTable:
        digits, figures = 1 if self.accuracy else 3, [*map(figure_column, self.tasks), AVERAGE_COLUMN]
        rows = [
            {ARM: row.name, _AGAINST: row.against or "", VERDICT: self._verdict(row)}
            | {DIFFERENCE: difference_text(row.difference, digits + 1)}
            | {column: cell_text(cell, digits) for column, cell in zip(figures, row.cells, strict=True)}
            for row in self.rows
        ]
        cells = {column: [row.cells[place] for row in self.rows] for place, column in enumerate(figures)}
        groups = [row.group for row in self.rows]
        return TextTable(
            self.title,
            [ARM, *(figures if self.tasks[1:] else figures[:1]), DIFFERENCE, _AGAINST, VERDICT],
            rows,
            self.notes,
            caption=self.caption,
            best=leading_cells(cells, digits),
            groups=groups if len(set(groups)) < len(groups) else (),
        )

    def numbers(self) -> list[list[Any]]:
        """A header and the rows, at full precision."""
        figures = [
            f"{name} {part}" for name in (*self.tasks, AVERAGE_COLUMN.title) for part in ("mean", "sd")
        ]
        found: list[list[Any]] = [["arm", *figures, "difference", "low", "high", "against", "verdict"]]
        for row in self.rows:
            values = (value for cell in row.cells for value in (cell.mean, cell.deviation))
            mean, interval = (
                (row.difference.mean, row.difference.interval) if row.difference else (None, None)
            )
            found.append(
                [row.name, *values, mean, *(interval or (None, None)), row.against, self._verdict(row)]
            )
        return found

    def _verdict(self, row: Contrast) -> str:
        return verdict(row.difference, accuracy=self.accuracy) if row.against else "reference"
