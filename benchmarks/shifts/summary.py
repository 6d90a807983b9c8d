"""The benchmark's tables, replayed from stored predictions. Each dataset counts once in a mean."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.shifts import peers
from benchmarks.shifts.tasks import Shift
from sweeps.record.schema import geometry_file
from sweeps.record.store import Record
from sweeps.reports.results import Results
from uda_core.selection.combining import mean_logits, member_weights
from uda_core.selection.fit import fit
from uda_core.selection.geometry import read_geometry
from uda_core.selection.scores import SCORES

Accuracies = dict[Shift, float]
NEIGHBOUR_WEIGHTS = (0, 0.25, 0.5, 1, 2)
TEMPERATURES = (0.005, 0.01, 0.02, 0.04, 1)
HEAD_STARTS = (0, 0.01, 0.02, 0.04)
_HARM, _GRAVE_HARM = 2, 10


def replay(folder: Path) -> dict[tuple, float]:
    """One task's accuracy under every answer. A key starts with the answer's family."""
    results = Results(record := Record(folder / "auto"))
    task, runs = record.plan.tasks[0], [run for run in results.all_runs() if run.status == "done"]
    (shipped,), runs = [run for run in runs if run.run.members], [run for run in runs if not run.run.members]
    logits = [record.array(run.run, run.run.step, "target_logits") for run in runs]
    spaces = [read_geometry(geometry_file(record.folder, task, spec)) for spec in record.plan.inputs]

    def accuracy(predictions: np.ndarray) -> float:
        return results.truth.accuracy(0, predictions)

    found = {("shipped",): shipped.accuracy, ("oracle",): max(run.accuracy for run in runs)}
    found["random",] = fmean(run.accuracy for run in runs)
    # On images, the arms that all tasks share are those of the first backbone.
    found |= {("arm", run.candidate.arm): run.accuracy for run in runs}
    for name in SCORES:
        found["score", name] = max(runs, key=lambda run: run.run.score(name, run.run.step)).accuracy
    for weight in NEIGHBOUR_WEIGHTS:
        own = [
            fit(each.argmax(1), [spaces[record.plan.inputs.index(run.input)]], weight)
            for run, each in zip(runs, logits, strict=True)
        ]
        found["class_fit", weight] = runs[np.argmax(own)].accuracy
        fits = [fit(each.argmax(1), spaces, weight) for each in logits]
        for constants in product(TEMPERATURES, HEAD_STARTS):
            combined = mean_logits(logits, member_weights(fits, 0, *constants))
            found["auto", weight, *constants] = accuracy(combined.argmax(1))
    stored = np.load(folder / "peers.npz")
    found |= {("peer", name): accuracy(stored[name]) for name in (peers.PLAIN, peers.ON_RANKS)}
    found |= {("skada", name): accuracy(stored[name]) for name in peers.METHODS}
    for scorer in peers.SCORERS:
        scores = np.nan_to_num([stored[f"{scorer}/{name}"] for name in peers.METHODS], nan=-np.inf)
        found["skada's scorer", scorer] = found["skada", list(peers.METHODS)[scores.argmax()]]
    return found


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


def print_summary(shifts: Sequence[Shift], out: Path) -> None:
    replayed = {shift: replay(out / shift.name) for shift in shifts}
    shared = [key for key in replayed[shifts[0]] if all(key in found for found in replayed.values())]
    answers = {key: {shift: found[key] for shift, found in replayed.items()} for key in shared}

    def family(name: str) -> dict[tuple, Accuracies]:
        return {key[1:]: each for key, each in answers.items() if key[0] == name}

    def best(name: str, title: str) -> dict[str, Accuracies]:
        (chosen,), accuracies = max(family(name).items(), key=lambda item: mean(item[1]))
        return {f"{title}: {chosen}": accuracies}

    baseline = answers["arm", "source-only"]
    rows = {"source-only": baseline, **{name: each for (name,), each in family("peer").items()}}
    rows |= {f"skada, picked by {name}": each for (name,), each in family("skada's scorer").items()}
    rows |= best("skada", "skada's best in hindsight") | best("arm", "our best arm in hindsight")
    rows["auto, constants chosen without the dataset"] = held_out = left_out(list(family("auto").values()))
    rows |= {
        "auto, as shipped": answers["shipped",],
        "the best arm of each task (oracle)": answers["oracle",],
    }
    _print_overview(rows, baseline)
    _print_datasets(
        {"source-only": baseline, **best("skada", "skada"), "auto": held_out, "oracle": answers["oracle",]}
    )

    picks = {name: each for (name,), each in family("score").items()} | {"a random arm": answers["random",]}
    picks["class_fit, weight chosen without the dataset"] = left_out(list(family("class_fit").values()))
    regrets = [(name, f"{mean(answers['oracle',]) - mean(each):.1f}") for name, each in picks.items()]
    print_table(("Score", "Regret"), regrets)

    shown = (baseline, answers["shipped",], answers["oracle",])
    tasks = [(shift.name, *(f"{each[shift]:.1f}" for each in shown)) for shift in shifts]
    print_table(("Task", "source-only", "auto, as shipped", "oracle"), tasks)


def _print_overview(rows: Mapping[str, Accuracies], baseline: Accuracies) -> None:
    def cells(accuracies: Accuracies) -> list[str]:
        kinds = (
            {one: accuracies[one] for one in accuracies if (one.variant == "natural") == natural}
            for natural in (True, False)
        )
        gains = np.array([accuracies[shift] - baseline[shift] for shift in baseline])
        harms = [str(np.sum(gains < -_HARM)), str(np.sum(gains <= -_GRAVE_HARM)), f"{gains.min():.1f}"]
        return [f"{mean(each):.1f}" for each in (accuracies, *kinds)] + harms

    header = (
        "Answer",
        "Mean",
        "Natural",
        "Hard",
        f"Tasks over {_HARM} below",
        f"{_GRAVE_HARM} or more below",
        "Worst",
    )
    print_table(header, [(name, *cells(each)) for name, each in rows.items()])


def _print_datasets(rows: Mapping[str, Accuracies]) -> None:
    means = [by_dataset(each) for each in rows.values()]
    print_table(("Dataset", *rows), [(name, *(f"{each[name]:.1f}" for each in means)) for name in means[0]])


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ("---", *["--:"] * (len(header) - 1)), *rows):
        print(f"| {' | '.join(row)} |")
    print()
