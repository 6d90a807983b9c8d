"""The combined answer of a sweep, from the logits that its arms stored. Nothing is trained."""

import torch

from sweeps.record.schema import Run
from sweeps.record.store import Record
from sweeps.spaces.runs import Prepared
from sweeps.spaces.schema import COMBINED
from uda_core.cache import cache_file
from uda_core.inputs.prepared import TaskData
from uda_core.inputs.rows import Rows
from uda_core.selection.combining import mean_logits, member_weights, merits
from uda_core.selection.fit import fit
from uda_core.selection.geometry import read_geometry
from uda_core.settings import Settings
from uda_core.training import evaluation
from uda_core.training.result import Evaluation, Result

_LOGITS = ("validation_logits", "target_logits", "test_logits")


def combine(record: Record, prepared: Prepared) -> dict[str, int]:
    """Store a combined run for each task and seed. Returns the sweep's winners, which is that candidate."""
    winners = {}
    for candidate in (each for each in record.candidates if each.role == "combined"):
        for run in record.runs_of(candidate, record.plan.final_seeds):
            arms = (each.number for each in record.candidates if each.role == "arm")
            runs = (record.run(run.key._replace(candidate=number)) for number in arms)
            if finished := list(filter(record.is_done, runs)):
                _combine(record, prepared, run, finished)
                winners[candidate.arm] = candidate.number
    return winners


def _combine(record: Record, prepared: Prepared, combined: Run, runs: list[Run]) -> None:
    plan, key = record.plan, combined.key
    setup = record.candidates[key.candidate].setup
    stored = {
        name: [found for run in runs if (found := record.array(run, run.step, name)) is not None]
        for name in _LOGITS
    }
    # A task's inputs all have its rows in one order, so each can judge the runs on the others.
    inputs = [each for (number, _), each in prepared.data.items() if number == key.task]
    spaces = [read_geometry(cache_file(each.geometry)) for each in inputs]
    places = {record.candidates[run.key.candidate].arm: place for place, run in enumerate(runs)}
    fits = [fit(logits.argmax(1), spaces) for logits in stored["target_logits"]]
    by_names = [Rows(cache_file(each.named_target)) for each in inputs if each.named_target]
    named = by_names[0].first(len(stored["target_logits"][0]))[:, 0] if by_names else None
    weights = member_weights(
        merits(stored["target_logits"], fits, named), reference=places.get(plan.references[COMBINED])
    )
    members = {run.key.candidate: float(weight) for run, weight in zip(runs, weights, strict=True) if weight}
    if members == combined.members:
        return
    task = prepared.data[key.task, setup.input_on(key.task)]
    plain = Settings(column_scaling=task.input.plain_scaling)
    data = TaskData(task, plain, holdout=plan.holdout, device=torch.device("cpu"))
    logits = {name: mean_logits(each, weights) for name, each in stored.items() if each}
    scores = evaluation.label_free_scores(logits, data, plan.score)
    arrays = logits | {"predictions": evaluation.predictions(logits)}
    if named is not None:
        arrays["named"] = named
    evaluations = [Evaluation(step=setup.steps, scores=scores, terms={}, step_seconds=0)]
    at_step = {f"{setup.steps}/{name}": each for name, each in arrays.items()}
    record.commit_combined(key, Result(setup.steps, False, 0, evaluations, at_step), members)
