"""What a few labels, calibration and the mark `unfamiliar` do for a sweep's answer, replayed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean, harmonic_mean

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

from benchmarks.shifts.means import by_answer, harms, left_out, mean, print_table
from benchmarks.shifts.parts import Sweep
from sweeps.answers.pool import Choice, Pool
from sweeps.record.store import Record
from sweeps.record.truth import Truth
from uda_core.selection import calibration, resemblance
from uda_core.selection.combining import mean_logits
from uda_core.selection.labelling import Kernel, Votes

LABELS = 30
KERNELS = [Kernel(*each) for each in product((2, 3, 6), (0.1, 0.3, 1))]
_DRAWS = 10
_BINS = 15
_HARM = 2
_THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999, 0.9999)


def calibration_error(logits: np.ndarray, temperature: float, truth: np.ndarray) -> float:
    """The expected calibration error in points, over bins of equal width."""
    confidences = calibration.confidences(logits, temperature)
    bins = np.minimum((confidences * _BINS).astype(int), _BINS - 1)
    return 100 * np.abs(np.bincount(bins, confidences - (logits.argmax(1) == truth))).sum() / len(truth)


class Answered:
    def __init__(self, folder: Path) -> None:
        record = Record(folder)
        self.pool = pool = Pool(record, 0)
        self.truth = Truth(folder, record.plan).labels(0, "target").numbers
        self.logits = pool.mean_logits(pool.answer)
        self.evidence = calibration.evidence(self.logits, pool.spaces(pool.runs))
        self.accuracy = float((self.logits.argmax(1) == self.truth).mean())

    def labels(self, rows: Sequence[int]) -> dict[int, int]:
        """A person would leave blank a row whose class the source lacks."""
        return {row: self.truth[row] for row in rows if self.truth[row] >= 0}

    def labelled_choice(self) -> Choice:
        return self.pool.chosen_by_labels(self.labels(self.pool.votes.worth_labelling(LABELS)))

    def resemblances(self) -> np.ndarray:
        """As the exported model gives them."""
        runs = [run for run, _ in self.pool.answer.members]
        if self.pool.input_of(runs[0]).kind == "pixels":
            found = resemblance.by_logits(self.logits)
        else:
            spaces = self.pool.spaces(runs)
            found = resemblance.by_features(spaces, [*map(resemblance.prototypes, spaces)])
        return found / resemblance.typical(found)


def replay_labels(folder: Path) -> dict[tuple, float]:
    task = Answered(folder)
    pool, random = task.pool, np.random.default_rng(0)
    logits, every = [*map(pool.logits, pool.runs)], range(len(pool.runs))

    def accuracy(found: np.ndarray) -> float:
        return 100 * float((found.argmax(1) == task.truth).mean())

    def chosen(votes: Votes, rows: Sequence[int]) -> float:
        return accuracy(mean_logits(logits, votes.weights(task.labels(rows), every)))

    def best_on(rows: np.ndarray) -> float:
        return accuracy(max(logits, key=lambda each: (each[rows].argmax(1) == task.truth[rows]).sum()))

    picks, draws = (
        pool.votes.worth_labelling(LABELS),
        [random.permutation(len(task.truth)) for _ in range(_DRAWS)],
    )
    found = {
        "source-only": accuracy(pool.logits(pool.baseline)),
        "no labels": accuracy(task.logits),
        "the best run on 60 random labels": fmean(best_on(each[: 2 * LABELS]) for each in draws),
        "30 random labels": fmean(chosen(pool.votes, each[:LABELS]) for each in draws),
        "60 random labels": fmean(chosen(pool.votes, each[: 2 * LABELS]) for each in draws),
        "half of the listed rows": fmean(chosen(pool.votes, random.permutation(picks)[::2]) for _ in draws),
        "30 listed rows": chosen(pool.votes, picks),
        "the best run of each task": max(map(accuracy, logits)),
    }
    others = {kernel: Votes(logits, pool.votes.merits, kernel) for kernel in KERNELS}
    return {("answer", name): value for name, value in found.items()} | {
        ("kernel", kernel): chosen(votes, votes.worth_labelling(LABELS)) for kernel, votes in others.items()
    }


def print_labels(sweeps: Sequence[Sweep], out: Path) -> None:
    replayed = Parallel(-1)(delayed(replay_labels)(each.folder(out)) for each in sweeps)
    answers = by_answer(dict(zip((each.shift for each in sweeps), replayed, strict=True)))
    rows = {name: each for (name,), each in answers["answer"].items()}
    rows["30 listed rows, kernel chosen without the dataset"] = left_out(list(answers["kernel"].values()))
    print_table(
        ("Chosen with", "Mean", f"Over {_HARM} below source-only", "Worst"),
        [
            (name, f"{mean(each):.1f}", *harms(each, rows["source-only"], _HARM))
            for name, each in rows.items()
        ],
    )


def print_calibration(parts: Mapping[str, Sequence[Sweep]], out: Path) -> None:
    tasks = {each: Answered(each.folder(out)) for sweeps in parts.values() for each in sweeps}

    def fitted(without: str | None) -> np.ndarray:
        # digits-mini is partly MNIST too.
        kept = [task for each, task in tasks.items() if each.shift.dataset.split("-")[0] != without]
        return np.linalg.lstsq([task.evidence for task in kept], [task.accuracy for task in kept])[0]

    errors, misses = {}, {}
    for each, task in tasks.items():
        guess, choice = task.evidence @ fitted(each.shift.dataset.split("-")[0]), task.labelled_choice()
        temperatures = {
            "uncalibrated": 1,
            "without labels, fitted without the dataset": calibration.temperature_for(task.logits, guess),
            "without labels, as shipped": task.pool.temperature(task.pool.answer),
            "given the true accuracy": calibration.temperature_for(task.logits, task.accuracy),
        }
        found = {name: calibration_error(task.logits, one, task.truth) for name, one in temperatures.items()}
        chosen = task.pool.mean_logits(choice), task.pool.temperature(choice)
        errors[each] = found | {
            "chosen and calibrated with 30 labels": calibration_error(*chosen, task.truth)
        }
        misses[each] = 100 * abs(min(guess, 1) - task.accuracy)

    def row(name: str) -> list[str]:
        return [
            f"{mean({each.shift: errors[each][name] for each in sweeps}):.1f}" for sweeps in parts.values()
        ]

    print_table(("Calibration error", *parts), [(name, *row(name)) for name in next(iter(errors.values()))])
    print(f"Coefficients: {fitted(None).round(2)}")
    middle, tail = np.quantile([*misses.values()], (0.5, 0.9))
    print(
        f"The guessed accuracy misses by {middle:.0f} points on half the tasks, and by {tail:.0f} on a tenth."
    )
    if "auto" in parts:
        marked = {
            each.shift: 100 * (tasks[each].resemblances() < resemblance.UNFAMILIAR).mean()
            for each in parts["auto"]
        }
        print(f"auto marks {mean(marked):.1f}% as unfamiliar, and at most {max(marked.values()):.0f}%.\n")


def _unseen_figures(task: Answered) -> dict[str, float]:
    is_unseen, baseline = task.truth < 0, task.pool.logits(task.pool.baseline)

    def h_score(logits: np.ndarray, is_marked: np.ndarray) -> float:
        """The harmonic mean of the known classes' mean accuracy and the share of unseen rows marked."""
        is_right = (logits.argmax(1) == task.truth) & ~is_marked
        known = fmean(is_right[task.truth == each].mean() for each in np.unique(task.truth[~is_unseen]))
        return 100 * harmonic_mean([known, float(is_marked[is_unseen].mean())])

    ours, theirs = task.resemblances(), calibration.confidences(baseline, 1)
    return {
        "AUROC": 100 * roc_auc_score(is_unseen, -ours),
        "H-score": h_score(task.logits, ours < resemblance.UNFAMILIAR),
        "source-only": 100 * roc_auc_score(is_unseen, -theirs),
    } | {threshold: h_score(baseline, theirs < threshold) for threshold in _THRESHOLDS}


def print_unseen(sweeps: Sequence[Sweep], out: Path) -> None:
    datasets = defaultdict(list)
    for each in sweeps:
        datasets[f"{each.shift.dataset}, {each.space}"].append(_unseen_figures(Answered(each.folder(out))))
    rows = []
    for name, tasks in datasets.items():
        means = {key: fmean(task[key] for task in tasks) for key in tasks[0]}
        best = max(_THRESHOLDS, key=means.get)
        shown = (means[key] for key in ("AUROC", "H-score", "source-only", 0.5, best))
        rows.append((name, str(len(tasks)), *(f"{each:.1f}" for each in shown), str(best)))
    theirs = ("Source-only: AUROC", "H-score at 0.5", "At the best threshold", "Which is")
    print_table(("Unseen classes", "Tasks", "AUROC", "H-score", *theirs), rows)
