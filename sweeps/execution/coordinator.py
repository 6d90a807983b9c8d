"""The driver's side of a sweep: handing out jobs, and committing their results."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from sweeps.events import Observer, RunCommitted
from sweeps.execution.combining import combine
from sweeps.execution.health import Health
from sweeps.execution.worker import Failure, Job
from sweeps.record.schema import Outcome, Run, RunKey
from sweeps.record.store import Record
from sweeps.record.truth import Truth
from sweeps.search.scheduler import Scheduler
from sweeps.spaces.definition import ORACLE
from sweeps.spaces.runs import Prepared
from uda_core.training.result import Result
from uda_core.training.run import RunSpec

log = logging.getLogger(__name__)
SECONDS_BETWEEN_CHECKPOINTS = 120
_ATTEMPTS_WHEN_WORKERS_DIE = 3
_FAILURES_TO_GIVE_UP = 3


class Coordinator:
    def __init__(self, record: Record, prepared: Prepared, emit: Observer = lambda _: None) -> None:
        self.record = record
        # The record's plan counts, as a resumed search keeps the seeds that it was judged on.
        self.prepared = replace(prepared, plan=record.plan)
        self._emit = emit
        self._truth = Truth(record.folder, record.plan)
        self._deaths: Counter[RunKey] = Counter()
        self._stops: dict[RunKey, int] = {}
        self._ready: Job | None = None
        self.gave_up = False
        self.health = Health()
        self._forget_lost_models()
        record.set_outcome(None)
        for run in record.failed_runs():
            record.set_failure(run.key, None)
        self._scheduler = Scheduler(record)

    def has_work(self) -> bool:
        """Makes the next job ready, if any run is owed one."""
        while not (self._ready or self.gave_up) and (owed := self._scheduler.next_run()):
            self._ready = self._job(*owed)
        return self._ready is not None

    def take(self) -> Job:
        """The next job. Call it only if `has_work`."""
        job, self._ready = self._ready, None
        assert job
        self.health.expect(job.key)
        return job

    def receive(self, key: RunKey, message: Result | Failure) -> bool:
        """Commit a worker's message. True if that ends its job."""
        if isinstance(message, Failure):
            run = self.record.set_failure(key, message.traceback)
            self.gave_up = self._everything_fails_alike()
        else:
            if self.record.plan.is_oracle:
                self._add_oracle_scores(key, message)
            run = self.record.commit(key, message)
            self._deaths.pop(key, None)
            self.health.hear(key, message)
        ended = isinstance(message, Failure) or run.diverged or run.step == self._stops[key]
        if ended:
            self.release(key)
            self._delete_checkpoints(self._scheduler.newly_unneeded(key.task))
        self._emit(RunCommitted(run, self.record.share_done()))
        return ended

    def run_spec(self, key: RunKey) -> RunSpec:
        candidate = self.record.candidates[key.candidate]
        return self.prepared.run_spec(candidate.arm, candidate.setup, key.task, key.seed)

    def release(self, key: RunKey) -> None:
        """The run is no longer training. It will go on from its last commit if it has further to go."""
        self._scheduler.release(key)
        self.health.forget(key)

    def worker_died(self, key: RunKey, cause: str) -> None:
        """The run goes on from its checkpoint, unless its workers keep dying before it gets anywhere."""
        self._deaths[key] += 1
        if self._deaths[key] < _ATTEMPTS_WHEN_WORKERS_DIE:
            self.release(key)
        else:
            why = f"Its worker died {self._deaths[key]} times, perhaps for lack of memory or because it hung"
            self.receive(key, Failure(f"{cause}\n{why}"))

    def conclude(self) -> None:
        if self.gave_up:
            log.warning("stopped early, because every run so far has failed in the same way")
            return
        winners = self._scheduler.outcome().winners | combine(self.record, self.prepared)
        self.record.set_outcome(Outcome(winners=winners))
        for task in range(len(self.record.plan.tasks)):
            self._delete_checkpoints(self._scheduler.newly_unneeded(task))
        if not self.record.failed_runs():
            self._delete_checkpoints(run for run in self.record.runs.values() if not self.record.is_done(run))

    def _forget_lost_models(self) -> None:
        """Finished runs whose weights are damaged, or are gone although `export` needs them, are redone."""
        record, tasks = self.record, range(len(self.record.plan.tasks))
        answers = filter(None, map(record.answer, tasks))
        needed = {member.key for answer in answers for member, _ in record.members(answer)}
        for run in [run for task in tasks for run in record.best_runs(task)]:
            was_stored = run.commits[-1].checksum is not None
            is_kept = record.checkpoint_file(run).exists() or (run.key in needed and was_stored)
            if is_kept and not record.is_retired(run.key) and not record.checkpoint(run):
                log.warning(
                    "the checkpoint of run %s is damaged or missing, so the run starts again", run.key
                )
                record.forget(run.key)

    def _job(self, key: RunKey, stop: int) -> Job | None:
        run = self.record.run(key)
        checkpoint = self.record.checkpoint(run) if run.step else None
        if run.step and not checkpoint:
            why = "is damaged" if self.record.checkpoint_file(run).exists() else "is no longer kept"
            log.warning("the checkpoint of run %s %s, so the run starts again", run.key, why)
            self.record.forget(run.key)
            self.release(run.key)
            return None
        self._stops[key] = stop
        return Job(key, self.run_spec(key), stop, checkpoint, SECONDS_BETWEEN_CHECKPOINTS)

    def _delete_checkpoints(self, runs: Iterable[Run]) -> None:
        for run in runs:
            self.record.checkpoint_file(run).unlink(missing_ok=True)

    def _everything_fails_alike(self) -> bool:
        """Every arm, and a few of a search's candidates, have been tried, and nothing has ever trained."""
        record, failures = self.record, self.record.failed_runs()
        failed = {run.key.candidate for run in failures}
        # Whatever runs first: a search's references, or else the grid's arms.
        searching = bool(record.plan.searched_arms)
        first = {
            number for number, each in record.fixed().items() if (each.judged if searching else each.final)
        }
        return (
            len(failures) >= _FAILURES_TO_GIVE_UP
            and failed >= first
            and (not searching or len(failed - first) >= _FAILURES_TO_GIVE_UP)
            and len({run.cause for run in failures}) == 1
            and not record.steps_done()
        )

    def _add_oracle_scores(self, key: RunKey, result: Result) -> None:
        """The one way from target labels to a decision, taken only when the user asks for it."""
        for evaluation in result.evaluations:
            accuracy = self._truth.accuracy(key.task, result.arrays[f"{evaluation.step}/predictions"])
            assert accuracy is not None
            evaluation.scores[ORACLE] = accuracy / 100
