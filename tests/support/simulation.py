"""Sweeps whose training is a formula, so that scheduling and reports can be tested at any size."""

import contextlib

import numpy as np

from sweeps.execution.coordinator import Coordinator
from sweeps.execution.worker import Failure
from sweeps.record.opening import open_for_writing
from sweeps.record.truth import Truth
from sweeps.spaces.planning import make_plan
from sweeps.spaces.runs import prepare_plan
from sweeps.spaces.schema import Space
from uda_core.selection.scores import SCORES
from uda_core.training.result import Evaluation, Result

DIVERGES, RAISES = "diverges", "raises"
GAMMA_SEARCH = {"method": "emixnet", "search": {"gamma": {"low": 1, "high": 16, "log": True}}}


def near_gamma_three(run, step):
    if "gamma" not in run.settings:
        return 0.1
    return 0.9 * step / run.settings["steps"] - 0.1 * abs(np.log(run.settings["gamma"] / 3))


@contextlib.contextmanager
def simulated(folder, dataset, space, quality=near_gamma_three, name="simulated", data_root=None):
    """Yields a Simulation.

    `quality(run, step)` is both the sweep's score and the share of correct predictions. Or it is a dict,
    which gives each score and the `accuracy`.
    """
    usual = {"dataset": str(dataset), "backbone": "lenet", "steps": 40, "tasks": "dark:light"}
    prepared = prepare_plan(make_plan(name, Space.parse(usual | space), data_root=data_root))
    with open_for_writing(folder, prepared, "uda-sweep run", accept_code_change=False) as record:
        yield Simulation(record, prepared, quality)


def simulate(folder, dataset, space, quality=near_gamma_three, **options):
    with simulated(folder, dataset, space, quality, **options) as simulation:
        simulation.run()
    return simulation.record


class Simulation:
    def __init__(self, record, prepared, quality):
        self.record = record
        self.coordinator = Coordinator(record, prepared)
        self.quality = quality
        self.truth = Truth(record.folder, record.plan)
        self.trained = []

    def run(self, slots=1, pick=lambda count: 0, most_commits=None):
        """`pick` says which of the running jobs ends next. After `most_commits` the driver dies."""
        running = []
        while most_commits is None or len(self.trained) < most_commits:
            while len(running) < slots and self.coordinator.has_work():
                running.append(self.coordinator.take())
            if not running:
                self.coordinator.conclude()
                return
            job = running.pop(pick(len(running)))
            start = self.record.run(job.key).step
            assert job.checkpoint == (str(start).encode() if start else None)
            self.trained.append((job.key, start, job.stop))
            self.coordinator.receive(job.key, self._train(job, start))

    def _train(self, job, start):
        run, evaluations, arrays = job.run, [], {}
        labels = self.truth.labels(job.key.task).numbers
        for step in (step for step in run.evaluation_steps if start < step <= job.stop):
            quality = self.quality(run, step)
            if quality == RAISES:
                return Failure("Traceback (most recent call last):\nValueError: simulated")
            if quality == DIVERGES:
                return Result(step, True, 0.1, evaluations, arrays)
            if not isinstance(quality, dict):
                # Whatever goes by another score than the sweep's will rank the runs backwards.
                quality = dict.fromkeys(SCORES, 1 - quality) | {run.score: quality, "accuracy": quality}
            scores, accuracy = {name: quality[name] for name in SCORES}, quality["accuracy"]
            evaluations.append(
                Evaluation(step=step, scores=scores, terms={"loss": 1 - accuracy}, step_seconds=0.01)
            )
            wrong = np.arange(len(labels)) >= round(accuracy * len(labels))
            arrays[f"{step}/predictions"] = ((labels + wrong) % run.task.classes).astype(np.int32)
        return Result(job.stop, False, 0.1, evaluations, arrays, checkpoint=str(job.stop).encode())
