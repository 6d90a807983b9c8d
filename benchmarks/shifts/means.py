"""Means in which each dataset counts once, constants chosen without a dataset, and Markdown tables."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from statistics import fmean

import numpy as np

from benchmarks.shifts.tasks import Shift

Accuracies = dict[Shift, float]


def by_dataset(accuracies: Accuracies) -> dict[str, float]:
    datasets = sorted({shift.dataset for shift in accuracies})
    return {
        name: fmean(each for shift, each in accuracies.items() if shift.dataset == name) for name in datasets
    }


def mean(accuracies: Accuracies) -> float:
    return fmean(by_dataset(accuracies).values()) if accuracies else np.nan


def left_out(choices: Sequence[Accuracies]) -> Accuracies:
    """Each dataset's tasks under the choice that does best on all the other datasets."""

    @cache
    def without(dataset: str) -> Accuracies:
        return max(choices, key=lambda each: mean({one: each[one] for one in each if one.dataset != dataset}))

    return {shift: without(shift.dataset)[shift] for shift in choices[0]}


def by_answer(replayed: Mapping[Shift, dict[tuple, float]]) -> dict[str, dict[tuple, Accuracies]]:
    """From each task's figures, whose keys start with a family, to each family's answers on all tasks."""
    found: dict[str, dict[tuple, Accuracies]] = {}
    for key in next(iter(replayed.values())):
        if all(key in each for each in replayed.values()):
            found.setdefault(key[0], {})[key[1:]] = {shift: each[key] for shift, each in replayed.items()}
    return found


def harms(accuracies: Accuracies, reference: Accuracies, points: float) -> list[str]:
    """The tasks that are over `points` below the reference, and the worst difference."""
    gains = np.array([accuracies[shift] - reference[shift] for shift in accuracies])
    return [f"{np.sum(gains < -points)} of {len(gains)}", f"{gains.min():+.1f}"]


def print_datasets(columns: Mapping[str, Accuracies]) -> None:
    means = [by_dataset(each) | {"Mean": mean(each)} for each in columns.values()]
    print_table(
        ("Dataset", *columns), [(name, *(f"{each[name]:.1f}" for each in means)) for name in means[0]]
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ("---", *["--:"] * (len(header) - 1)), *rows):
        print(f"| {' | '.join(row)} |")
    print()
