"""The driver's side of a sweep: turning segments into assignments, and committing what comes back."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from sweeps.execution.worker import Assignment, Delivery, Failure
from sweeps.record.entries import Run, RunKey
from sweeps.record.store import Record
from sweeps.record.truth import Truth, geometry_file
from sweeps.search.scheduler import Scheduler, Segment
from sweeps.spaces.plan import ORACLE
from uda_core.data.cache import cache_file
from uda_core.data.prepared import PreparedTask
from uda_core.files import write_whole
from uda_core.training.run import Progress, RunSpec

log = logging.getLogger(__name__)
Observer = Callable[[Run], None]
SECONDS_BETWEEN_CHECKPOINTS = 120
_ATTEMPTS_WHEN_WORKERS_DIE = 3
_FAILURES_TO_GIVE_UP = 3


class Coordinator:
    def __init__(
        self, record: Record, tasks: Sequence[PreparedTask], observers: Sequence[Observer] = ()
    ) -> None:
        self.record = record
        self.tasks = tasks
        self._observers = observers
        self._truth = Truth(record.folder, record.plan)
        self._deaths: Counter[RunKey] = Counter()
        self._ready: tuple[RunKey, Assignment] | None = None
        self.gave_up = False
        record.set_outcome(None)
        # So that scores can be replayed from the record alone.
        for planned, task in zip(record.plan.tasks, tasks, strict=True):
            write_whole(geometry_file(record.folder, planned), cache_file(task.geometry).read_bytes())
        for run in record.failed_runs():
            record.set_failure(run.key, None)
        self._scheduler = Scheduler(record)

    def has_work(self) -> bool:
        while not (self._ready or self.gave_up) and (segment := self._scheduler.next_segment()):
            self._ready = self._assign(segment)
        return self._ready is not None

    def take(self) -> tuple[RunKey, Assignment]:
        """The next piece of work. Call it only if `has_work`."""
        work, self._ready = self._ready, None
        assert work
        return work

    def receive(self, key: RunKey, message: Delivery | Failure) -> bool:
        """Commit a worker's message. True if that ends its segment."""
        if isinstance(message, Failure):
            run = self.record.set_failure(key, message.traceback)
            self.gave_up = self._everything_fails_alike()
        else:
            if self.record.plan.is_oracle:
                self._add_oracle_scores(key, message.progress)
            run = self.record.commit(key, message.progress, message.checkpoint, message.worker)
            self._deaths.pop(key, None)
        ended = isinstance(message, Failure) or message.last
        if ended:
            self.release(key)
            self._delete_checkpoints(self._scheduler.newly_unneeded(key.task))
        for observer in self._observers:
            observer(run)
        return ended

    def release(self, key: RunKey) -> None:
        """The run is no longer training. It will go on from its last commit if it has further to go."""
        self._scheduler.release(key)

    def worker_died(self, key: RunKey, cause: str) -> None:
        """The run goes on from its checkpoint, unless its workers keep dying before it gets anywhere."""
        self._deaths[key] += 1
        if self._deaths[key] < _ATTEMPTS_WHEN_WORKERS_DIE:
            self.release(key)
        else:
            self.receive(
                key,
                Failure(f"{cause}\nIts worker died {self._deaths[key]} times, perhaps for lack of memory"),
            )

    def conclude(self) -> None:
        if self.gave_up:
            log.warning("stopped early, because every run so far has failed in the same way")
            return
        self.record.set_outcome(self._scheduler.outcome())
        for task in range(len(self.tasks)):
            self._delete_checkpoints(self._scheduler.newly_unneeded(task))
        if not self.record.failed_runs():
            self._delete_checkpoints(run for run in self.record.runs.values() if not self.record.is_done(run))

    def _assign(self, segment: Segment) -> tuple[RunKey, Assignment] | None:
        run = self.record.run(segment.key)
        checkpoint = self.record.checkpoint(run) if run.step else None
        if run.step and not checkpoint:
            why = "is damaged" if self.record.checkpoint_file(run).exists() else "is no longer kept"
            log.warning("the checkpoint of run %s %s, so the run starts again", run.key, why)
            self.record.forget(run.key)
            self.release(run.key)
            return None
        plan, spec = self.record.plan, self._spec(run.key)
        # One seed's pictures are enough, and they take as long as a run.
        inverts = (
            "pseudo_domain_pictures" in plan.presentation.figures and run.key.seed == plan.shown_seeds[0]
        )
        return run.key, Assignment(spec, segment.stop, checkpoint, SECONDS_BETWEEN_CHECKPOINTS, inverts)

    def _delete_checkpoints(self, runs: Iterable[Run]) -> None:
        for run in runs:
            self.record.checkpoint_file(run).unlink(missing_ok=True)

    def _everything_fails_alike(self) -> bool:
        """Every arm, and a few of a search's candidates, have been tried, and nothing has ever trained."""
        is_grid = self.record.plan.kind == "grid"
        fixed = {
            each.number for each in self.record.candidates if is_grid or each.role in ("paper", "source_only")
        }
        failures = self.record.failed_runs()
        failed = {run.key.candidate for run in failures}
        return (
            len(failures) >= _FAILURES_TO_GIVE_UP
            and failed >= fixed
            and (is_grid or len(failed - fixed) >= _FAILURES_TO_GIVE_UP)
            and len({run.cause for run in failures}) == 1
            and not self.record.steps_done()
        )

    def _spec(self, key: RunKey) -> RunSpec:
        plan, candidate = self.record.plan, self.record.candidates[key.candidate]
        setup = candidate.setup
        evaluation_steps = plan.evaluation_steps(candidate.arm, setup.steps)
        # One run of each candidate is enough for a picture of the features before and after.
        pictured = key.task == 0 and key.seed in (plan.seed, plan.final_seeds.start)
        ends = (0, setup.steps) if pictured or plan.kept_features == "last" else ()
        return RunSpec(
            method=setup.method,
            settings=setup.settings,
            task=self.tasks[key.task],
            seed=key.seed,
            score=plan.score,
            holdout=plan.holdout,
            evaluation_steps=evaluation_steps,
            feature_steps=(0, *evaluation_steps) if plan.kept_features == "all" else ends,
            keeps_all_logits=plan.holdout,
        )

    def _add_oracle_scores(self, key: RunKey, progress: Progress) -> None:
        """The one way from target labels to a decision, taken only when the user asks for it."""
        for evaluation in progress.evaluations:
            accuracy = self._truth.accuracy(key.task, progress.arrays[f"{evaluation.step}/predictions"])
            assert accuracy is not None
            evaluation.scores[ORACLE] = accuracy / 100
