"""The arms of a sweep side by side: a cell for each task, and each arm's difference from the reference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import stdev
from typing import Self

import numpy as np

from sweeps.record.schema import Candidate
from sweeps.reports.classes import class_results
from sweeps.reports.results import Results, RunResult, Status, mean_if_complete
from sweeps.reports.statistics import Difference, paired_difference
from sweeps.spaces.plan import Row


@dataclass(frozen=True)
class Cell:
    values: tuple[float | None, ...]
    """One for each seed; None where the run did not finish."""
    problems: tuple[Status, ...]

    @classmethod
    def averaging(cls, cells: Sequence[Self]) -> Self:
        """Seed by seed, the mean of several cells."""
        by_seed = zip(*(cell.values for cell in cells), strict=True)
        problems = tuple(problem for cell in cells for problem in cell.problems)
        return cls(tuple(mean_if_complete(values) for values in by_seed), problems)

    @property
    def mean(self) -> float | None:
        return mean_if_complete(self.values)

    @property
    def deviation(self) -> float | None:
        present = [value for value in self.values if value is not None]
        return stdev(present) if len(present) == len(self.values) > 1 else None


def cell_difference(
    ours: Sequence[Cell], theirs: Sequence[Cell], comparisons: int, resolution: Sequence[float]
) -> Difference | None:
    """From a cell for each task, on the same seeds. None unless every run of both finished."""
    if any(cell.mean is None for cell in (*ours, *theirs)):
        return None
    first, second = (np.array([cell.values for cell in each], float) for each in (ours, theirs))
    return paired_difference(first, second, comparisons, resolution)


def verdict(difference: Difference | None, *, accuracy: bool) -> str:
    if difference is None:
        return "incomplete"
    if difference.margin is None:
        return ""
    words = ("better", "worse") if accuracy else ("higher score", "lower score")
    return {1: words[0], -1: words[1], 0: "cannot tell"}[difference.sign]


@dataclass(frozen=True)
class ComparedArm:
    name: str
    candidate: Candidate | None
    """None while a search has no winner. Of a repeated search, the first seed's."""
    runs: list[RunResult]
    cells: dict[str, Cell]
    average: Cell
    by_task: list[Cell]

    def runs_on(self, task: int) -> list[RunResult]:
        return [run for run in self.runs if run.run.key.task == task]


class Comparison:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.plan = plan = results.plan
        self.measures_accuracy = any(task.labelled for task in plan.tasks)
        self.digits = 1 if self.measures_accuracy else 3
        self.tasks = [
            number for number, task in enumerate(plan.tasks) if task.labelled or not self.measures_accuracy
        ]
        self.per_class = self.measures_accuracy and plan.metric == "class_mean" and len(self.tasks) == 1
        tasks = [plan.tasks[number] for number in self.tasks]
        self.columns = list(tasks[0].classes) if self.per_class else [task.short for task in tasks]
        counts = ((plan.tasks[number].short, results.truth.partly_labelled(number)) for number in self.tasks)
        self.labelled_rows = {name: count for name, count in counts if count}
        """By column, for a target that has only some labels."""
        self.on_fresh_seeds = bool(plan.final_seeds)
        self.seeds = plan.shown_seeds
        self.arms = [*map(self._arm, plan.rows)]
        by_name = {arm.name: arm for arm in self.arms}
        self.references = {name: by_name[reference] for name, reference in plan.references.items()}
        names = {reference.name for reference in self.references.values()}
        self.shared_reference = names.pop() if len(names) == 1 else None
        if plan.presentation.factors:
            # A record lists the arms that were added to a grid last.
            places = {name: place for place, name in enumerate(plan.presentation.factors)}
            self.arms.sort(key=lambda arm: places.get(arm.name, len(places)))
        if plan.presentation.ranked:
            self.arms.sort(key=lambda arm: math.inf if arm.average.mean is None else -arm.average.mean)

    def cost(self, arm: ComparedArm) -> tuple[float | None, float]:
        """Seconds of training and evaluating: the mean of the runs shown, and all that its search took."""
        record = self.results.record
        tried = (
            each
            for each in record.candidates
            if each.arm == (arm.candidate.arm if arm.candidate else arm.name)
            and each.role in ("search", "paper")
        )
        runs = (run for each in tried for run in record.runs_of(each, self.plan.choosing_seeds_of(each.arm)))
        search = sum(run.seconds for run in runs)
        seconds = [run.run.seconds if run.status == "done" else None for run in arm.runs]
        return mean_if_complete(seconds), search

    def difference(self, arm: ComparedArm) -> Difference | None:
        """None for a reference, and unless every run of both arms finished."""
        reference = self.references.get(arm.name)
        if reference is None or arm.average.mean is None or reference.average.mean is None:
            return None
        difference = cell_difference(arm.by_task, reference.by_task, len(self.references), self.resolution())
        return difference if self.on_fresh_seeds or not difference else Difference(difference.mean, None)

    def verdict(self, arm: ComparedArm) -> str:
        if arm.name not in self.references:
            return "reference"
        return verdict(self.difference(arm), accuracy=self.measures_accuracy)

    def resolution(self) -> list[float]:
        """The points of accuracy that one row is worth on each task."""
        counts = map(self.results.truth.labelled_rows, self.tasks)
        return [100 / count if count else 0 for count in counts]

    def _arm(self, row: Row) -> ComparedArm:
        name, candidates = (
            row.title,
            [*filter(None, map(self.results.record.candidate_in, self.plan.rows_by_seed(row)))],
        )
        if len(candidates) < len(self.seeds):
            missing: tuple[Status, ...] = ("unfinished",)
            empty = Cell((None,) * len(self.seeds), missing * len(self.seeds))
            return ComparedArm(name, None, [], dict.fromkeys(self.columns, empty), empty, [])
        seeded = (
            self.results.of_candidate(each, [seed]) for each, seed in zip(candidates, self.seeds, strict=True)
        )
        runs = [run for each in seeded for run in each if run.run.key.task in self.tasks]
        by_task = [self._cell([run for run in runs if run.run.key.task == task]) for task in self.tasks]
        average = Cell.averaging(by_task)
        cells = self._class_cells(runs, average.problems) if self.per_class else by_task
        return ComparedArm(
            name, candidates[0], runs, dict(zip(self.columns, cells, strict=True)), average, by_task
        )

    def _cell(self, runs: list[RunResult]) -> Cell:
        values = (
            (run.accuracy if self.measures_accuracy else run.score) if run.status == "done" else None
            for run in runs
        )
        return Cell(tuple(values), tuple(run.status for run in runs if run.status != "done"))

    def _class_cells(self, runs: list[RunResult], problems: tuple[Status, ...]) -> list[Cell]:
        by_seed = [{each.name: each.accuracy for each in class_results([run])} for run in runs]
        return [
            Cell(tuple(accuracies.get(name) for accuracies in by_seed), problems) for name in self.columns
        ]
