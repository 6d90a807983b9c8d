"""Every run with its status and accuracy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal

import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

from sweeps.record.schema import Candidate, Run, RunKey
from sweeps.record.store import Record
from sweeps.record.truth import Truth
from sweeps.spaces.definition import PlannedTask
from uda_core.files import replacing
from uda_core.inputs.spec import InputSpec

Status = Literal["done", "pruned", "diverged", "failed", "unfinished"]


@dataclass(frozen=True)
class RunResult:
    record: Record
    truth: Truth
    run: Run
    _accuracies: dict[int, float | None] = field(default_factory=dict, repr=False)

    @property
    def candidate(self) -> Candidate:
        return self.record.candidates[self.run.key.candidate]

    @property
    def task(self) -> PlannedTask:
        return self.record.plan.tasks[self.run.key.task]

    @property
    def input(self) -> InputSpec:
        return self.candidate.setup.input_on(self.run.key.task)

    @property
    def status(self) -> Status:
        if self.run.failure:
            return "failed"
        if self.run.diverged:
            return "diverged"
        if self.record.is_done(self.run):
            return "done"
        # Until a search ends, a candidate that waits at a rung may yet go on.
        return "pruned" if self.record.outcome else "unfinished"

    @property
    def selected(self) -> bool:
        return bool(self.record.outcome and self.candidate.number in self.record.outcome.winners.values())

    @property
    def weight(self) -> float | None:
        """Its share of the combined answer, once there is one."""
        combined = self.record.candidate_in(self.record.plan.rows[-1])
        members = combined and self.record.run(self.run.key._replace(candidate=combined.number)).members
        return members.get(self.candidate.number, 0) if members and not self.run.members else None

    @property
    def last_step(self) -> int | None:
        """The step of its last evaluation. None if it has none, or has diverged or failed since."""
        broken = self.run.diverged or self.run.failure
        return self.run.evaluations[-1].step if self.run.evaluations and not broken else None

    @property
    def score(self) -> float | None:
        return self.run.score(self.record.plan.score, self.last_step) if self.last_step else None

    @property
    def accuracy(self) -> float | None:
        return self.accuracy_at(self.last_step) if self.last_step else None

    def predictions(self, step: int) -> NDArray[Any]:
        stored = self.record.array(self.run, step, "predictions")
        assert stored is not None
        return stored

    def accuracy_at(self, step: int) -> float | None:
        if self.task.labelled and step not in self._accuracies:
            self._accuracies[step] = self.truth.accuracy(self.run.key.task, self.predictions(step))
        return self._accuracies.get(step)

    def identity(self) -> dict[str, Any]:
        return {
            "run_id": str(self.run.key),
            "arm": self.candidate.arm,
            "candidate": self.candidate.number,
            "role": self.candidate.role,
            "method": self.candidate.setup.method,
            "task": self.task.name,
            "seed": self.run.key.seed,
            "oracle": self.record.plan.is_oracle,
        }

    def row(self) -> dict[str, Any]:
        return self.identity() | {
            "status": self.status,
            "steps": self.run.step,
            "score": self.score,
            "score_name": self.record.plan.score,
            "target_accuracy": self.accuracy,
            "labelled_rows": self.truth.labelled_rows(self.run.key.task),
            "selected": self.selected,
            **({"weight": self.weight} if self.record.plan.combines else {}),
            "judged": self.run.key.seed in self.record.plan.choosing_seeds_of(self.candidate.arm),
            "recipe": self.candidate.setup.recipe,
            "backbone": str(self.input),
            "seconds": self.run.seconds,
            "code": ",".join(dict.fromkeys(commit.code for commit in self.run.commits)),
            **{f"params.{name}": value for name, value in self.candidate.setup.settings.items()},
        }

    def history(self, after_step: int = 0) -> Iterator[dict[str, Any]]:
        """A row for each evaluation."""
        identity = self.identity()
        for evaluation in self.run.evaluations:
            if evaluation.step > after_step:
                yield identity | {
                    "step": evaluation.step,
                    "score": evaluation.scores[self.record.plan.score],
                    "target_accuracy": self.accuracy_at(evaluation.step),
                    "step_seconds": evaluation.step_seconds,
                    **{f"scores.{name}": value for name, value in evaluation.scores.items()},
                    **{f"train.{name}": value for name, value in evaluation.terms.items()},
                }


class Results:
    """A view of the record as it is when asked."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.plan = record.plan
        self.truth = Truth(record.folder, record.plan)
        self._accuracies: dict[RunKey, dict[int, float | None]] = defaultdict(dict)

    def of_run(self, run: Run) -> RunResult:
        return RunResult(self.record, self.truth, run, self._accuracies[run.key])

    def of_candidate(self, candidate: Candidate, seeds: Sequence[int]) -> list[RunResult]:
        return [self.of_run(run) for run in self.record.runs_of(candidate, seeds)]

    def all_runs(self) -> list[RunResult]:
        """Runs that have started, and those that their candidate is owed but never got."""
        runs = dict(self.record.runs)
        for candidate in self.record.candidates:
            seeds = self.record.first_seeds(candidate)
            runs |= {run.key: run for run in self.record.runs_of(candidate, seeds)}
        return [self.of_run(runs[key]) for key in sorted(runs)]

    def run_table(self) -> pa.Table:
        return _as_table([run.row() for run in self.all_runs()])

    def history_table(self) -> pa.Table:
        return _as_table([row for run in self.all_runs() for row in run.history()])

    def write(self) -> None:
        """Rewrite `results.parquet` and `history.parquet`."""
        for name, table in {"results": self.run_table(), "history": self.history_table()}.items():
            with replacing(self.record.folder / f"{name}.parquet") as scratch:
                parquet.write_table(table, scratch)


def _as_table(rows: list[dict[str, Any]]) -> pa.Table:
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {name: pa.array([row.get(name) for row in rows]) for name in names}
    empty = {name: array.cast(pa.float64()) for name, array in columns.items() if array.type == pa.null()}
    return pa.table(columns | empty)


def mean_if_complete(values: Sequence[float | None]) -> float | None:
    """None if any value is missing, so that no mean silently leaves a run out."""
    present = [value for value in values if value is not None]
    return fmean(present) if present and len(present) == len(values) else None
