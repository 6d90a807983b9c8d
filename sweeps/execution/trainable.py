"""The Ray Tune trainable of every method: for our sweeps, and for a `Tuner` of your own."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import torch
from ray import tune

from sweeps.execution.watchdog import however_long, stopped_if_stuck
from sweeps.execution.worker import Failure, do_job
from uda_core.errors import InputError
from uda_core.selection.scores import SCORES
from uda_core.training.device import CPU, granted_gpu
from uda_core.training.process import configure_process
from uda_core.training.result import Result
from uda_core.training.run import RunSpec
from uda_core.training.trainer import Trainer

DIVERGED_SCORE = -100.0
"""Below every real score. NaN would keep the trial running under stock ASHA and Optuna."""
_CHECKPOINT = "checkpoint.safetensors"
_IDLE_SECONDS = 0.05


class Payload[Content]:
    """A box for a checkpoint in a config or result. Tune keeps those for ever, so `take` empties the box."""

    def __init__(self, content: Content) -> None:
        self._content: Content | None = content

    def take(self) -> Content | None:
        content, self._content = self._content, None
        return content

    def __deepcopy__(self, memo: object) -> Self:
        return self


class UdaTrainable(tune.Trainable):
    """`config["run"]` is a `RunSpec`, and every other key replaces one of its settings.

    Each iteration trains to the next evaluation. It reports `step`, `diverged`, every label-free score,
    `score` (the run's own) and the losses.

    Our own sweeps pass `config["job"]` instead: a part of a run, with its checkpoint.
    """

    def setup(self, config: dict[str, Any]) -> None:
        resources = self.trial_resources.required_resources if self.trial_resources else {}
        configure_process(threads=max(1, int(resources.get("CPU", 1))))
        # Ray shows every GPU to a trial that asked for none.
        find_device = granted_gpu if resources.get("GPU") else lambda: CPU
        self._trainer: Trainer | None = None
        self._messages: Iterator[Result | Failure] = iter(())
        # Other runs share the GPU, and the last job may have needed more than this one.
        torch.cuda.empty_cache()
        if "job" in config:
            job, driver_cache = config["job"].take()
            self._messages = do_job(job, find_device, however_long()(driver_cache.fetch))
            return
        run: RunSpec = config["run"]
        settings = {name: value for name, value in config.items() if name != "run"}
        if "steps" in settings:
            raise InputError("give steps to prepare_run, which places the evaluations")
        self._trainer = Trainer(run.model_copy(update={"settings": run.settings | settings}), find_device())

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.setup(new_config)
        return True

    def step(self) -> dict[str, Any]:
        if self._trainer:
            return self._next_evaluation(self._trainer)
        with stopped_if_stuck():
            message = next(self._messages, None)
        if message is None:
            # The job is over, and the driver is keeping this actor for the next one.
            time.sleep(_IDLE_SECONDS)
        return {"message": Payload(message)}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        assert self._trainer, "a sweep's checkpoints travel with its results"
        (Path(checkpoint_dir) / _CHECKPOINT).write_bytes(self._trainer.checkpoint())

    def load_checkpoint(self, checkpoint: Any) -> None:
        assert self._trainer, "a sweep's checkpoints travel with its jobs"
        self._trainer.restore((Path(checkpoint) / _CHECKPOINT).read_bytes())

    @staticmethod
    def _next_evaluation(trainer: Trainer) -> dict[str, Any]:
        trained = trainer.advance(trainer.next_evaluation)
        result = {"step": trained.step, "diverged": trained.diverged}
        if trained.diverged:
            return result | dict.fromkeys(("score", *SCORES), DIVERGED_SCORE) | {"done": True}
        (evaluation,) = trained.evaluations
        done = trained.step == trainer.settings.steps
        score = evaluation.scores[trainer.spec.score]
        return result | evaluation.terms | evaluation.scores | {"score": score, "done": done}
