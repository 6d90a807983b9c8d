"""What each factor of a crossed grid does: its main effect, and two-way tables."""

import math
from collections.abc import Iterator
from itertools import combinations, islice

from sweeps.reports.comparison import Cell, Comparison, cell_difference
from sweeps.reports.contrasts import Contrast, Contrasts
from sweeps.reports.tables import ARM, TextTable, caption, cell_text, figure_column, leading_cells

_MOST_PAIRS = 6


class Effects:
    """Only factors with several levels count. There are none unless two or more are fully crossed."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, factors = comparison, comparison.plan.presentation.factors
        self._arms = [
            (factors[arm.name], arm) for arm in comparison.arms if arm.name in factors and arm.candidate
        ]
        names = dict.fromkeys(name for each in factors.values() for name in each)
        levels = {
            name: list(dict.fromkeys(each.get(name, "") for each in factors.values())) for name in names
        }
        varied = {name: each for name, each in levels.items() if len(each) > 1}
        distinct = {tuple(each.items()) for each, _ in self._arms if each.keys() == names.keys()}
        is_crossed = len(varied) > 1 and len(distinct) == len(self._arms) == math.prod(
            map(len, varied.values())
        )
        self.levels = varied if is_crossed else {}

    def main(self) -> Contrasts:
        comparison, rows = self._comparison, []
        count = sum(len(each) - 1 for each in self.levels.values())
        for factor, (first, *others) in self.levels.items():
            reference = self._by_task({factor: first})
            rows.append(Contrast(f"{factor}={first}", reference, factor))
            for level in others:
                cells = self._by_task({factor: level})
                difference = cell_difference(cells, reference, count, comparison.resolution())
                rows.append(Contrast(f"{factor}={level}", cells, factor, f"{factor}={first}", difference))
        notes = [
            "Each level is the mean over all levels of the other factors. Differences are paired by task and "
            "seed, and their 95% intervals hold together."
        ]
        tasks = [comparison.plan.tasks[number].short for number in comparison.tasks]
        words = f"Main effects. {caption(comparison)}"
        return Contrasts("Main effects", words, notes, tasks, rows, comparison.measures_accuracy)

    def two_way(self) -> Iterator[TextTable]:
        digits = self._comparison.digits
        for down, across in islice(combinations(self.levels, 2), _MOST_PAIRS):
            cells = {
                figure_column(f"{across}={right}"): [
                    Cell.averaging(self._by_task({down: left, across: right})) for left in self.levels[down]
                ]
                for right in self.levels[across]
            }
            rows = [
                {ARM: f"{down}={left}"}
                | {column: cell_text(each[at], digits) for column, each in cells.items()}
                for at, left in enumerate(self.levels[down])
            ]
            title, notes = (
                f"{down} by {across}",
                ["Each cell is the mean over the tasks and any other factors."],
            )
            words = f"{title}. {caption(self._comparison)}"
            yield TextTable(
                title, [ARM, *cells], rows, notes, caption=words, best=leading_cells(cells, digits)
            )

    def tables(self) -> list[TextTable]:
        return [self.main().table(), *self.two_way()] if self.levels else []

    def _by_task(self, wanted: dict[str, str]) -> list[Cell]:
        arms = (arm.by_task for levels, arm in self._arms if wanted.items() <= levels.items())
        return [Cell.averaging(cells) for cells in zip(*arms, strict=True)]
