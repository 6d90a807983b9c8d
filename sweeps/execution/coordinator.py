"""The driver's side of a sweep: turning segments into assignments, and committing what comes back."""

from collections import Counter
from collections.abc import Callable, Sequence

from sweeps.execution.worker import Assignment, Delivery, Failure
from sweeps.record.entries import Run, RunKey
from sweeps.record.store import Record
from sweeps.record.truth import Truth
from sweeps.search.scheduler import Scheduler, Segment
from sweeps.spaces.plan import ORACLE
from uda_core.data.prepared import PreparedTask
from uda_core.training.run import Progress, RunSpec

Observer = Callable[[Run], None]
_ATTEMPTS_WHEN_WORKERS_DIE = 3


class Coordinator:
    def __init__(
        self, record: Record, tasks: Sequence[PreparedTask], observers: Sequence[Observer] = ()
    ) -> None:
        self.record = record
        self._tasks = tasks
        self._observers = observers
        self._truth = Truth(record.folder, record.plan)
        self._deaths: Counter[RunKey] = Counter()
        self._ready: Segment | None = None
        self.in_flight = 0
        record.set_outcome(None)
        for run in [run for run in record.runs.values() if run.failure]:
            record.set_failure(run.key, None)
        self._scheduler = Scheduler(record)

    def has_work(self) -> bool:
        self._ready = self._ready or self._scheduler.next_segment()
        return self._ready is not None

    def is_finished(self) -> bool:
        return not self.in_flight and not self.has_work()

    def take(self) -> tuple[RunKey, Assignment]:
        """The next piece of work. Call it only if `has_work`."""
        segment, self._ready = self._ready, None
        assert segment
        self.in_flight += 1
        run = self.record.run(segment.key)
        checkpoint = self.record.checkpoint_file(run).read_bytes() if run.step else None
        return segment.key, Assignment(self._spec(segment.key), segment.stop, checkpoint)

    def receive(self, key: RunKey, message: Delivery | Failure) -> bool:
        """Commit a worker's message. True if that ends its segment."""
        if isinstance(message, Failure):
            run = self.record.set_failure(key, message.traceback)
        else:
            if self.record.plan.is_oracle:
                self._add_oracle_scores(key, message.progress)
            run = self.record.commit(key, message.progress, message.checkpoint, message.worker)
        ended = isinstance(message, Failure) or message.last
        if ended:
            self._release(key)
        for observer in self._observers:
            observer(run)
        return ended

    def worker_died(self, key: RunKey, cause: str) -> None:
        """The run goes on from its checkpoint, unless it keeps killing its workers."""
        self._deaths[key] += 1
        if self._deaths[key] < _ATTEMPTS_WHEN_WORKERS_DIE:
            self._release(key)
        else:
            self.receive(key, Failure(cause))

    def conclude(self) -> None:
        self.record.set_outcome(self._scheduler.outcome())

    def _release(self, key: RunKey) -> None:
        self.in_flight -= 1
        self._scheduler.release(key)

    def _spec(self, key: RunKey) -> RunSpec:
        plan, setup = self.record.plan, self.record.candidates[key.candidate].setup
        evaluation_steps = plan.evaluation_steps(setup.steps)
        # One run of each candidate is enough for a picture of the features before and after.
        pictured = key.task == 0 and key.seed in (plan.seed, plan.final_seeds.start)
        ends = (0, setup.steps) if pictured or plan.kept_features == "last" else ()
        return RunSpec(
            method=setup.method,
            settings=setup.settings,
            task=self._tasks[key.task],
            seed=key.seed,
            holdout=plan.holdout,
            evaluation_steps=evaluation_steps,
            feature_steps=(0, *evaluation_steps) if plan.kept_features == "all" else ends,
        )

    def _add_oracle_scores(self, key: RunKey, progress: Progress) -> None:
        """The one way from target labels to a decision, taken only when the user asks for it."""
        for evaluation in progress.evaluations:
            accuracy = self._truth.accuracy(key.task, progress.arrays[f"{evaluation.step}/predictions"])
            assert accuracy is not None
            evaluation.scores[ORACLE] = accuracy / 100
