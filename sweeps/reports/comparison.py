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


@dataclass(frozen=True)
class ComparedArm:
    name: str
    candidate: Candidate | None
    """None while a search has no winner."""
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
        self.arms = [self._arm(row.title, results.record.candidate_in(row)) for row in plan.rows]
        by_name = {arm.name: arm for arm in self.arms}
        self.references = {name: by_name[reference] for name, reference in plan.references.items()}
        names = {reference.name for reference in self.references.values()}
        self.shared_reference = names.pop() if len(names) == 1 else None
        if plan.presentation.ranked:
            self.arms.sort(key=lambda arm: math.inf if arm.average.mean is None else -arm.average.mean)

    def cost(self, arm: ComparedArm) -> tuple[float | None, float]:
        """Seconds of training and evaluating: the mean of the runs shown, and all that its search took."""
        record = self.results.record
        tried = (each for each in record.candidates if each.arm == arm.name)
        search = sum(run.seconds for each in tried for run in record.judging_runs(each))
        seconds = [run.run.seconds if run.status == "done" else None for run in arm.runs]
        return mean_if_complete(seconds), search

    def difference(self, arm: ComparedArm) -> Difference | None:
        """None for a reference, and unless every run of both arms finished."""
        reference = self.references.get(arm.name)
        if reference is None or arm.average.mean is None or reference.average.mean is None:
            return None
        ours, theirs = (np.array([cell.values for cell in each.by_task], float) for each in (arm, reference))
        difference = paired_difference(ours, theirs, len(self.references), self._resolution())
        return difference if self.on_fresh_seeds else Difference(difference.mean, None)

    def verdict(self, arm: ComparedArm) -> str:
        difference = self.difference(arm)
        if arm.name not in self.references:
            return "reference"
        if difference is None:
            return "incomplete"
        if difference.margin is None:
            return ""
        words = ("better", "worse") if self.measures_accuracy else ("higher score", "lower score")
        return {1: words[0], -1: words[1], 0: "cannot tell"}[difference.sign]

    def _resolution(self) -> list[float] | float:
        """The points of accuracy that one row is worth on each task."""
        return (
            [100 / self.results.truth.labelled_rows(task) for task in self.tasks]
            if self.measures_accuracy
            else 0
        )

    def _arm(self, name: str, candidate: Candidate | None) -> ComparedArm:
        if candidate is None:
            missing: tuple[Status, ...] = ("unfinished",)
            empty = Cell((None,) * len(self.seeds), missing * len(self.seeds))
            return ComparedArm(name, None, [], dict.fromkeys(self.columns, empty), empty, [])
        runs = [
            run for run in self.results.of_candidate(candidate, self.seeds) if run.run.key.task in self.tasks
        ]
        by_task = [self._cell([run for run in runs if run.run.key.task == task]) for task in self.tasks]
        average = Cell.averaging(by_task)
        cells = self._class_cells(runs, average.problems) if self.per_class else by_task
        return ComparedArm(
            name, candidate, runs, dict(zip(self.columns, cells, strict=True)), average, by_task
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
