"""Selection replayed under any score, from what the runs stored. Nothing is trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Any

from numpy.typing import NDArray

from sweeps.record.schema import geometry_file
from sweeps.reports.results import Results, RunResult
from sweeps.reports.standings import CandidateResult, candidate_result
from uda_core.errors import InputError
from uda_core.selection.geometry import read_geometry
from uda_core.selection.scores import FITS, SCORED_TARGET_ROWS, SCORED_VALIDATION_ROWS, SCORES, Outputs


@dataclass(frozen=True)
class Pick:
    """The best-scoring of several candidates, each judged on the same tasks and seeds."""

    chosen: CandidateResult
    score: float
    regret: float | None
    """The best accuracy among them, less the chosen one's. None without target labels."""


class Replay:
    def __init__(self, results: Results) -> None:
        self.results = results
        self._validation_labels = cache(self._read_validation_labels)

    def outputs(self, run: RunResult, step: int) -> Outputs:
        record, task = self.results.record, run.run.key.task
        validation = record.array(run.run, step, "validation_logits")
        target = record.array(run.run, step, "target_logits")
        geometry = geometry_file(record.folder, run.task, run.input)
        if validation is None or target is None or not geometry.exists():
            raise InputError(
                f"{record.folder} lacks what a new score needs to judge {run.run.key} at step {step}"
            )
        labels = self._validation_labels(task)
        return Outputs(validation, labels, target[:SCORED_TARGET_ROWS], read_geometry(geometry))

    def score(self, run: RunResult, name: str, step: int) -> float:
        """As recorded, or from the stored logits if the score is newer than the run."""
        (recorded,) = (each.scores for each in run.run.evaluations if each.step == step)
        return recorded[name] if name in recorded else SCORES[name](self.outputs(run, step))

    def scores(self, run: RunResult) -> list[str]:
        """Those that can judge the run. A record of format 1 lacks what the default scores need."""
        path = geometry_file(self.results.record.folder, run.task, run.input)
        is_old = not path.exists() or read_geometry(path).target_points is None
        recorded = run.run.evaluations[-1].scores
        return [name for name in SCORES if name not in FITS or name in recorded or not is_old]

    def finished(self, task: int | None = None) -> list[CandidateResult]:
        """Candidates on all tasks, as a search judges them, or one task's runs, as `export` does."""
        if task is None:
            every = [candidate_result(self.results, each) for each in self.results.record.candidates]
        else:
            runs = (run for run in self.results.all_runs() if run.run.key.task == task)
            every = [CandidateResult(run.candidate, [run]) for run in runs]
        return [each for each in every if each.status == "done"]

    def pick(self, pool: Sequence[CandidateResult], name: str) -> Pick:
        scores = [fmean(self.score(run, name, run.run.step) for run in each.runs) for each in pool]
        record = self.results.record
        starts = [record.head_start(each.candidate) if name == record.plan.score else 0 for each in pool]
        chosen, score, _ = max(zip(pool, scores, starts, strict=True), key=lambda each: each[1] + each[2])
        if chosen.accuracy is None:
            return Pick(chosen, score, None)
        return Pick(chosen, score, max(each.accuracy or 0 for each in pool) - chosen.accuracy)

    def _read_validation_labels(self, task: int) -> NDArray[Any]:
        truth = self.results.truth
        return truth.labels(task, "source").numbers[truth.in_validation(task)][:SCORED_VALIDATION_ROWS]
