"""`auto` beside its peers, replayed from stored predictions."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.shifts import peers
from benchmarks.shifts.means import Accuracies, by_answer, harms, left_out, mean, print_datasets, print_table
from benchmarks.shifts.parts import Sweep
from sweeps.record.schema import geometry_file
from sweeps.record.store import Record
from sweeps.reports.results import Results
from uda_core.selection.combining import mean_logits, member_weights, merits
from uda_core.selection.fit import fit
from uda_core.selection.geometry import read_geometry

NEIGHBOUR_WEIGHTS = (0.25, 0.5, 1)
WITNESS_WEIGHTS = tuple(product((0, 0.25, 0.5, 1), (0, 0.25, 0.5)))
"""Of the consensus, and of the classes' names."""
TEMPERATURES = (0.01, 0.02, 0.04)
HEAD_STARTS = (0, 0.02, 0.04)
_HARM = 2


def replay(folder: Path) -> dict[tuple, float]:
    """One task's accuracy under every answer. A key starts with the answer's family."""
    results = Results(record := Record(folder))
    runs = [run for run in results.all_runs() if run.status == "done"]
    (shipped,), runs = [run for run in runs if run.run.members], [run for run in runs if not run.run.members]
    logits = [record.array(run.run, run.run.step, "target_logits") for run in runs]
    named = record.array(shipped.run, shipped.run.step, "named")
    spaces = [read_geometry(geometry_file(folder, shipped.task, spec)) for spec in record.plan.inputs]

    def accuracy(predictions: np.ndarray) -> float:
        return results.truth.accuracy(0, predictions)

    found = {("shipped",): shipped.accuracy, ("oracle",): max(run.accuracy for run in runs)}
    # On images, the arms that all tasks share are those of the first backbone.
    found |= {("arm", run.candidate.arm): run.accuracy for run in runs}
    for weight in NEIGHBOUR_WEIGHTS:
        fits = [fit(each.argmax(1), spaces, weight) for each in logits]
        for witnesses in WITNESS_WEIGHTS:
            merit = merits(logits, fits, named, *witnesses)
            for constants in product(TEMPERATURES, HEAD_STARTS):
                combined = mean_logits(logits, member_weights(merit, 0, *constants))
                found["auto", weight, *witnesses, *constants] = accuracy(combined.argmax(1))
    stored = np.load(folder.with_name("peers.npz"))
    found |= {("peer", name): accuracy(stored[name]) for name in (peers.PLAIN, peers.ON_RANKS)}
    found |= {("skada", name): accuracy(stored[name]) for name in peers.METHODS}
    for scorer in peers.SCORERS:
        scores = np.nan_to_num([stored[f"{scorer}/{name}"] for name in peers.METHODS], nan=-np.inf)
        found["scorer", scorer] = found["skada", list(peers.METHODS)[scores.argmax()]]
    return found


def print_auto(sweeps: Sequence[Sweep], out: Path) -> None:
    answers = by_answer({each.shift: replay(each.folder(out)) for each in sweeps})

    def best(family: str, title: str) -> dict[str, Accuracies]:
        (chosen,), accuracies = max(answers[family].items(), key=lambda item: mean(item[1]))
        return {f"{title} ({chosen})": accuracies}

    def cells(accuracies: Accuracies) -> list[str]:
        natural = {shift: each for shift, each in accuracies.items() if shift.variant == "natural"}
        hard = {shift: each for shift, each in accuracies.items() if shift not in natural}
        return [
            *(f"{mean(each):.1f}" for each in (accuracies, natural, hard)),
            *harms(accuracies, baseline, _HARM),
        ]

    baseline, shipped, oracle = answers["arm"]["source-only",], answers["shipped"][()], answers["oracle"][()]
    ours = {"auto, constants chosen without the dataset": left_out(list(answers["auto"].values()))}
    ours |= {"auto, as shipped": shipped, "the best arm of each task": oracle}
    rows = {"source-only": baseline, **{name: each for (name,), each in answers["peer"].items()}}
    rows |= {f"skada, picked by {name}": each for (name,), each in answers["scorer"].items()}
    rows |= (
        best("skada", "skada's best method in hindsight") | best("arm", "our best arm in hindsight") | ours
    )
    header = ("Answer", "Mean", "Natural", "Hard", f"Over {_HARM} below source-only", "Worst")
    print_table(header, [(name, *cells(each)) for name, each in rows.items()])
    columns = {"source-only": baseline, **best("skada", "skada"), **ours}
    print_datasets(columns)
    tasks = [(shift.name, *(f"{each[shift]:.1f}" for each in columns.values())) for shift in baseline]
    print_table(("Task", *columns), tasks)
