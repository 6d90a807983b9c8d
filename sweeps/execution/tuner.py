"""Running a sweep on Ray Tune. A trial is one segment; Tune places it, and the record remembers it."""

import contextlib
import io
import os
import tempfile
import time
import warnings
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from sweeps.execution.coordinator import Coordinator
from sweeps.execution.resources import Allocation
from sweeps.execution.trainable import Parcel, UdaTrainable
from sweeps.record.entries import RunKey

_LONGEST_HOLD_SECONDS = 30
_TUNE_SWITCHES = {
    # Tune's own logs and snapshots would only repeat the record.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    # With its handler, Ctrl-C makes `fit` return as if all were done.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_INIT": "1",
}


class _Trials:
    """The trials that are alive, shared by the searcher and the scheduler."""

    def __init__(self, coordinator: Coordinator) -> None:
        self.coordinator = coordinator
        self.training: dict[str, RunKey] = {}
        self.idle_since: dict[str, float] = {}

    def __getstate__(self) -> None:
        """Tune pickles its searcher and scheduler for `Tuner.restore`. We resume from the record."""


class _SegmentSearcher(Searcher):
    def __init__(self, trials: _Trials) -> None:
        super().__init__()
        self._trials = trials

    def suggest(self, trial_id: str) -> Any:
        coordinator = self._trials.coordinator
        if not coordinator.has_work():
            return Searcher.FINISHED if coordinator.is_finished() else None
        self._trials.training[trial_id], assignment = coordinator.take()
        return {"assignment": Parcel(assignment)}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        """The scheduler has already committed everything."""

    def save(self, checkpoint_path: str) -> None:
        """There is no state but the record."""


class _CommittingScheduler(FIFOScheduler):
    def __init__(self, trials: _Trials) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._trials = trials
        self._starting: list[Trial] = []

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._starting.append(trial)

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        trials, trial_id = self._trials, trial.trial_id
        trial.config["assignment"].take()
        message = result["message"].take()
        if message and trials.coordinator.receive(trials.training[trial_id], message):
            del trials.training[trial_id]
            trials.idle_since[trial_id] = time.monotonic()
        if trial_id in trials.training or self._should_hold(trial_id):
            return self.CONTINUE
        del trials.idle_since[trial_id]
        return self.STOP

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        trial.config["assignment"].take()
        self._trials.idle_since.pop(trial.trial_id, None)
        if key := self._trials.training.pop(trial.trial_id, None):
            self._trials.coordinator.worker_died(key, str(trial.get_error()))

    def save(self, checkpoint_path: str) -> None:
        """There is no state but the record."""

    def _should_hold(self, trial_id: str) -> bool:
        """Keep a finished trial until its actor can go straight to a new segment.

        Tune gives a freed actor to a trial whose own is still starting, and kills that one, so short
        trials collapse onto one worker. It also kills freed actors while the search waits for a rung.
        """
        coordinator = self._trials.coordinator
        self._starting = [trial for trial in self._starting if trial.status == Trial.PENDING]
        if time.monotonic() - self._trials.idle_since[trial_id] > _LONGEST_HOLD_SECONDS:
            return False
        return bool(self._starting) or not (coordinator.has_work() or coordinator.is_finished())


def run_on_tune(coordinator: Coordinator, allocation: Allocation) -> None:
    """Run until nothing is left, on the Ray that this process is connected to."""
    os.environ.update(_TUNE_SWITCHES)
    trials = _Trials(coordinator)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as storage,
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        tune.Tuner(
            tune.with_resources(UdaTrainable, {"cpu": allocation.threads, "gpu": allocation.gpu_share}),
            tune_config=tune.TuneConfig(
                search_alg=_SegmentSearcher(trials),
                scheduler=_CommittingScheduler(trials),
                num_samples=-1,
                max_concurrent_trials=allocation.runs_at_once,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=storage,
                verbose=0,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if not coordinator.is_finished():
        raise RuntimeError("Ray Tune stopped before the sweep was finished")
