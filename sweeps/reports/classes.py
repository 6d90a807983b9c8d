"""One arm's predictions, class by class."""

from collections import Counter
from dataclasses import dataclass

from sweeps.reports.comparison import ComparedArm


@dataclass(frozen=True)
class ClassResult:
    name: str
    rows: int
    accuracy: float
    mistaken_for: str | None


def confusions(arm: ComparedArm, task: int) -> Counter[tuple[int, int]]:
    """(true class, predicted class) -> rows, summed over seeds. Empty unless every seed has finished."""
    runs = arm.runs_on(task)
    counts: Counter[tuple[int, int]] = Counter()
    for run in runs if all(run.status == "done" for run in runs) else ():
        labels = run.truth.labels(task).numbers
        counts.update(
            zip(
                labels[labels >= 0].tolist(), run.predictions(run.run.step)[labels >= 0].tolist(), strict=True
            )
        )
    return counts


def class_results(arm: ComparedArm, task: int) -> list[ClassResult]:
    by_class: dict[int, Counter[int]] = {}
    for (true, predicted), rows in sorted(confusions(arm, task).items()):
        by_class.setdefault(true, Counter())[predicted] = rows
    results, runs = [], arm.runs_on(task)
    for true, predicted_as in by_class.items():
        classes, total = runs[0].task.classes, predicted_as.total()
        mistaken_for = next(
            (classes[number] for number, _ in predicted_as.most_common(2) if number != true), None
        )
        results.append(
            ClassResult(classes[true], total // len(runs), 100 * predicted_as[true] / total, mistaken_for)
        )
    return results
