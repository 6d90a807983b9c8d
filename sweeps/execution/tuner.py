"""Running a sweep on Ray Tune. A trial is one job; Tune places it, and the record remembers it."""

import contextlib
import io
import logging
import os
import tempfile
import time
import warnings
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from sweeps.execution.cluster import failed_launches, may_grow_unforeseen, possible_machines, present_machines
from sweeps.execution.coordinator import Coordinator
from sweeps.execution.resources import Allocation
from sweeps.execution.shipping import DriverCache
from sweeps.execution.trainable import Payload, UdaTrainable
from sweeps.execution.worker import Failure
from sweeps.record.schema import RunKey
from uda_core.errors import InputError
from uda_core.training.result import Result

log = logging.getLogger(__name__)
_LONGEST_HOLD_SECONDS = 30
_ACTOR_START_SECONDS = 60
_SECONDS_BETWEEN_LOOKS = 2
# After this many, the usual packing is taken to be too tight for the sweep.
_MOST_RETURNS = 2
_TUNE_SWITCHES = {
    # Tune's own logs and snapshots would only repeat the record.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    # With its handler, Ctrl-C makes `fit` return as if all were done.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_INIT": "1",
    # The searcher sets the limit, which moves as nodes come and go.
    "TUNE_MAX_PENDING_TRIALS_PG": str(10**4),
}


class _Escape(BaseException):
    """Carries an error of the driver's own, such as a full disk, past Tune's handlers."""


class _Trials:
    """The trials that are alive, and how many there should be."""

    def __init__(self, coordinator: Coordinator, allocation: Allocation, large: set[RunKey]) -> None:
        """`large` are the runs for whose sake fewer share a GPU than usual."""
        self.coordinator = coordinator
        self.large = large
        self.allocation = allocation
        self.driver_cache = DriverCache.here()
        self.alive: dict[str, Trial] = {}
        self.training: dict[str, RunKey] = {}
        self.idle_since: dict[str, float] = {}
        self.needs_larger_share = self.may_pack_again = False
        self.places = 0
        self.actors_expected_until = 0.0
        self._possible_places: int | None = None
        self._spare = int(may_grow_unforeseen())
        self._next_look = 0.0
        self._launches = failed_launches()

    def __getstate__(self) -> None:
        """Tune pickles its searcher and scheduler for `Tuner.restore`. We resume from the record."""

    @property
    def repacks(self) -> bool:
        return self.needs_larger_share or self.may_pack_again

    def has_work(self) -> bool:
        """Not while the workers are to be replaced."""
        return not (self.repacks or self.coordinator.health.leaks) and self.coordinator.has_work()

    def is_over(self) -> bool:
        return not self.training and not self.has_work()

    def has_room(self) -> bool:
        """Trials beyond the places that there are now are what makes the autoscaler add nodes."""
        if time.monotonic() >= self._next_look:
            self._look_at_cluster()
        return len(self.alive) < min(self.allocation.most_runs, (self._possible_places or 0) + self._spare)

    def expect_actors(self) -> None:
        self.actors_expected_until = time.monotonic() + _ACTOR_START_SECONDS

    def _look_at_cluster(self) -> None:
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        places, possible = map(self.allocation.places, (present_machines(), possible_machines()))
        if self._launches and places < possible:
            try:
                self._launches.report(is_stuck=not places)
            except InputError as error:
                raise _Escape from error
        if places > self.places:
            self.expect_actors()
        if (places, possible) != (self.places, self._possible_places):
            if places < possible:
                log.info("Room for %d of %d runs; waiting for the autoscaler to add nodes", places, possible)
            elif not places:
                log.info("The cluster has no room for a run; waiting for a node to join")
            elif self._possible_places is not None:
                log.info("Runs that the cluster now has room for: %d", places)
        self.places, self._possible_places = places, possible


class _JobSearcher(Searcher):
    def __init__(self, trials: _Trials) -> None:
        super().__init__()
        self._trials = trials

    def suggest(self, trial_id: str) -> Any:
        trials = self._trials
        if not trials.has_room():
            return None
        if not trials.has_work():
            return Searcher.FINISHED if trials.is_over() else None
        job = trials.coordinator.take()
        trials.training[trial_id] = job.key
        return {"job": Payload((job, trials.driver_cache))}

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

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._trials.alive[trial.trial_id] = trial

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        # The stock version walks through every trial that there has ever been.
        return next((trial for trial in self._trials.alive.values() if trial.status == Trial.PENDING), None)

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        trials, trial_id = self._trials, trial.trial_id
        trial.config["job"].take()
        try:
            if (message := result["message"].take()) and self._ends_job(trials.training[trial_id], message):
                del trials.training[trial_id]
                trials.idle_since[trial_id] = time.monotonic()
            if trial_id in trials.training or self._should_hold(trial_id):
                return self.CONTINUE
        except Exception as error:
            raise _Escape from error
        del trials.idle_since[trial_id], trials.alive[trial_id]
        return self.STOP

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        trials = self._trials
        trial.config["job"].take()
        trials.alive.pop(trial.trial_id, None)
        trials.idle_since.pop(trial.trial_id, None)
        trials.expect_actors()
        if key := trials.training.pop(trial.trial_id, None):
            trials.coordinator.worker_died(key, str(trial.get_error()))

    def save(self, checkpoint_path: str) -> None:
        """There is no state but the record."""

    def _ends_job(self, key: RunKey, message: Result | Failure) -> bool:
        trials = self._trials
        if isinstance(message, Failure) and message.out_of_memory and trials.allocation.runs_per_gpu > 1:
            trials.needs_larger_share = True
            trials.large.add(key)
        elif trials.coordinator.receive(key, message):
            if key in trials.large:
                trials.large.remove(key)
                trials.may_pack_again = not trials.large
            return True
        if trials.repacks:
            trials.coordinator.release(key)
        return trials.repacks

    def _should_hold(self, trial_id: str) -> bool:
        """Keep a finished trial until its actor can go straight to a new job.

        Tune gives a freed actor to a trial whose own is still starting, and kills that one, so short
        trials collapse onto one worker. It also kills freed actors while the search waits for a rung.
        """
        trials, now = self._trials, time.monotonic()
        if trials.repacks or now - trials.idle_since[trial_id] > _LONGEST_HOLD_SECONDS:
            return False
        running = sum(trial.status == Trial.RUNNING for trial in trials.alive.values())
        if running < len(trials.alive):
            return running < trials.places and now < trials.actors_expected_until
        return not (trials.has_work() or trials.is_over())


def run_on_tune(coordinator: Coordinator, allocation: Allocation) -> None:
    """Run until nothing is left, on the Ray that this process is connected to."""
    os.environ.update(_TUNE_SWITCHES)
    usual, returns = allocation, 0
    large: set[RunKey] = set()
    while coordinator.has_work():
        coordinator.health.leaks = False
        trials = _Trials(coordinator, allocation, large if returns < _MOST_RETURNS else set())
        try:
            _fit(trials)
        except _Escape as escape:
            raise escape.__cause__ or escape from None
        if trials.needs_larger_share:
            allocation = allocation.with_larger_share()
            log.warning("a run was out of GPU memory; going on with %d to a GPU", allocation.runs_per_gpu)
        elif trials.may_pack_again:
            allocation, returns = usual, returns + 1
            log.info("The large runs are through; going on with %d to a GPU", allocation.runs_per_gpu)
        elif not trials.is_over():
            raise RuntimeError("Ray Tune stopped before the sweep was finished")


def _fit(trials: _Trials) -> None:
    resources = {"cpu": trials.allocation.threads, "gpu": trials.allocation.gpu_share}
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as storage,
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        tune.Tuner(
            tune.with_resources(UdaTrainable, resources),
            tune_config=tune.TuneConfig(
                search_alg=_JobSearcher(trials),
                scheduler=_CommittingScheduler(trials),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=storage,
                verbose=0,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
