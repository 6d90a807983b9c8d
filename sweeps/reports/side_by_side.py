"""Several sweeps in one table, on the tasks for which they had the very same labelled data."""

from collections.abc import Iterator, Sequence

from sweeps.reports.comparison import Cell, Comparison
from sweeps.reports.tables import ARM, AVERAGE_COLUMN, TextTable, cell_text, figure_column
from sweeps.spaces.definition import PlannedTask


def _data(task: PlannedTask) -> tuple[str | None, ...]:
    return task.source_data, task.target_data, task.test_data


class SideBySide:
    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self.numbered = {f"[{number}]": each for number, each in enumerate(comparisons, start=1)}
        first, *others = (each.plan for each in comparisons)
        alike = all(other.metric == first.metric for other in others)
        common = set(map(_data, first.tasks)).intersection(*(map(_data, other.tasks) for other in others))
        self.shared = [task for task in first.tasks if alike and task.labelled and _data(task) in common]

    def _rows(self) -> Iterator[tuple[str, list[Cell]]]:
        for mark, comparison in self.numbered.items() if self.shared else ():
            tasks = comparison.plan.tasks
            places = {_data(tasks[number]): place for place, number in enumerate(comparison.tasks)}
            oracle = " (oracle)" if comparison.plan.is_oracle else ""
            for arm in (arm for arm in comparison.arms if arm.candidate):
                yield f"{mark} {arm.name}{oracle}", [arm.by_task[places[_data(task)]] for task in self.shared]

    def averages(self) -> dict[str, list[float]]:
        """For each arm that is complete, every seed's mean over the shared tasks."""
        cells = {name: Cell.averaging(cells) for name, cells in self._rows()}
        return {
            name: [value for value in cell.values if value is not None]
            for name, cell in cells.items()
            if not cell.problems
        }

    def table(self) -> TextTable | None:
        figures = [*(figure_column(task.short) for task in self.shared), AVERAGE_COLUMN]
        rows = []
        for name, cells in self._rows():
            texts = (cell_text(cell, 1) for cell in (*cells, Cell.averaging(cells)))
            rows.append({ARM: name, **dict(zip(figures, texts, strict=True))})
        notes = [
            f"{mark} {each.plan.presentation.space}: {each.plan.protocol}."
            for mark, each in self.numbered.items()
        ]
        notes.insert(0, "Target accuracy (%) at the last step: mean ± standard deviation over seeds.")
        return TextTable("", [ARM, *figures], rows, notes) if rows else None
