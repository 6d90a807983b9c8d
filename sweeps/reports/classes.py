"""Predictions class by class, summed over runs on one task."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sweeps.reports.results import RunResult


@dataclass(frozen=True)
class ClassResult:
    name: str
    rows: int
    accuracy: float
    mistaken_for: str | None


def confusions(runs: Sequence[RunResult]) -> Counter[tuple[int, int]]:
    """(true class, predicted class) -> rows, summed over seeds. Empty unless every seed has finished."""
    counts: Counter[tuple[int, int]] = Counter()
    for run in runs if all(run.status == "done" for run in runs) else ():
        labels = run.truth.labels(run.run.key.task).numbers
        predictions, known = run.predictions(run.run.step), labels >= 0
        counts.update(zip(labels[known].tolist(), predictions[known].tolist(), strict=True))
    return counts


def class_results(runs: Sequence[RunResult]) -> list[ClassResult]:
    by_class: dict[int, Counter[int]] = {}
    for (true, predicted), rows in sorted(confusions(runs).items()):
        by_class.setdefault(true, Counter())[predicted] = rows
    results = []
    for true, predicted_as in by_class.items():
        classes, total = runs[0].task.classes, predicted_as.total()
        mistaken_for = next(
            (classes[number] for number, _ in predicted_as.most_common(2) if number != true), None
        )
        results.append(
            ClassResult(classes[true], total // len(runs), 100 * (predicted_as[true] / total), mistaken_for)
        )
    return results
