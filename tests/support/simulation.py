"""Sweeps whose training is a formula, so that scheduling and reports can be tested at any size."""

import contextlib

import numpy as np

from sweeps.execution.coordinator import Coordinator
from sweeps.execution.worker import Delivery, Failure
from sweeps.record.opening import open_for_writing
from sweeps.record.truth import Truth
from sweeps.spaces.planning import make_plan
from sweeps.spaces.schema import Space
from uda_core.scores import SCORES
from uda_core.training.run import Evaluation, Progress

DIVERGES, RAISES = "diverges", "raises"
GAMMA_SEARCH = {"method": "emixnet", "search": {"gamma": {"low": 1, "high": 16, "log": True}}}


def near_gamma_three(run, step):
    if "gamma" not in run.settings:
        return 0.1
    return 0.9 * step / run.settings["steps"] - 0.1 * abs(np.log(run.settings["gamma"] / 3))


@contextlib.contextmanager
def simulated(folder, dataset, space, quality=near_gamma_three, name="simulated", data_root=None):
    """Yields a Simulation. `quality(run, step)` is the score and the share of correct predictions."""
    usual = {"dataset": str(dataset), "backbone": "lenet", "steps": 40, "tasks": "dark:light"}
    planned = make_plan(name, Space.parse(usual | space), data_root=data_root)
    with open_for_writing(folder, planned, "uda-sweep run", accept_code_change=False) as record:
        yield Simulation(record, planned.prepare(), quality)


def simulate(folder, dataset, space, quality=near_gamma_three, **options):
    with simulated(folder, dataset, space, quality, **options) as simulation:
        simulation.run()
    return simulation.record


class Simulation:
    def __init__(self, record, tasks, quality):
        self.record = record
        self.coordinator = Coordinator(record, tasks)
        self.quality = quality
        self.truth = Truth(record.folder, record.plan)
        self.trained = []

    def run(self, slots=1, pick=lambda count: 0, most_commits=None):
        """`pick` says which of the running segments ends next. After `most_commits` the driver dies."""
        running = []
        while most_commits is None or len(self.trained) < most_commits:
            while len(running) < slots and self.coordinator.has_work():
                running.append(self.coordinator.take())
            if not running:
                self.coordinator.conclude()
                return
            key, assignment = running.pop(pick(len(running)))
            start = self.record.run(key).step
            assert assignment.checkpoint == (str(start).encode() if start else None)
            self.trained.append((key, start, assignment.stop))
            self.coordinator.receive(key, self._train(key, assignment, start))

    def _train(self, key, assignment, start):
        run, evaluations, arrays = assignment.run, [], {}
        labels = self.truth.labels(key.task).numbers
        for step in (step for step in run.evaluation_steps if start < step <= assignment.stop):
            quality = self.quality(run, step)
            if quality == RAISES:
                return Failure("Traceback (most recent call last):\nValueError: simulated")
            if quality == DIVERGES:
                return Delivery(Progress(step, True, 0.1, evaluations, arrays), None, "here", last=True)
            scores = dict.fromkeys(SCORES, quality)
            evaluations.append(
                Evaluation(step=step, scores=scores, terms={"loss": 1 - quality}, step_seconds=0.01)
            )
            wrong = np.arange(len(labels)) >= round(quality * len(labels))
            arrays[f"{step}/predictions"] = ((labels + wrong) % run.task.classes).astype(np.int32)
        progress = Progress(assignment.stop, False, 0.1, evaluations, arrays)
        return Delivery(progress, str(assignment.stop).encode(), "here", last=True)
