"""The Ray Tune trainable of every method: for our sweeps, and for a `Tuner` of your own."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import torch
from ray import tune

from sweeps.execution.worker import Delivery, Failure, deliveries
from sweeps.spaces.schema import Options
from uda_core.errors import InputError
from uda_core.scores import SCORES
from uda_core.training.machine import best_device, configure_process
from uda_core.training.run import RunSpec
from uda_core.training.trainer import Trainer

DIVERGED_SCORE = -100.0
"""Below every real score. NaN would keep the trial running under stock ASHA and Optuna."""
_CHECKPOINT = "checkpoint.safetensors"
_IDLE_SECONDS = 0.05
Content = TypeVar("Content")


class Parcel(Generic[Content]):
    """Carries checkpoints inside configs and results, which Tune copies and keeps for ever, until emptied."""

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
    `score` (the default one) and the losses.

    Our own sweeps pass `config["assignment"]` instead: one segment of a run, with its checkpoint.
    """

    def setup(self, config: dict[str, Any]) -> None:
        resources = self.trial_resources.required_resources if self.trial_resources else {}
        configure_process(threads=max(1, int(resources.get("CPU", 1))))
        # Ray shows every GPU to a trial that asked for none.
        device = best_device() if resources.get("GPU") else torch.device("cpu")
        self._trainer: Trainer | None = None
        self._deliveries: Iterator[Delivery | Failure] = iter(())
        # Other runs share the GPU, and the last segment may have needed more than this one.
        torch.cuda.empty_cache()
        if "assignment" in config:
            assignment, depot = config["assignment"].take()
            self._deliveries = deliveries(assignment, device, depot.fetch)
            return
        run: RunSpec = config["run"]
        settings = {name: value for name, value in config.items() if name != "run"}
        if "steps" in settings:
            raise InputError("give steps to prepare_run, which places the evaluations")
        self._trainer = Trainer(run.model_copy(update={"settings": run.settings | settings}), device)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.setup(new_config)
        return True

    def step(self) -> dict[str, Any]:
        if self._trainer:
            return self._next_evaluation(self._trainer)
        message = next(self._deliveries, None)
        if message is None:
            # The segment is over, and the driver is keeping this actor for the next one.
            time.sleep(_IDLE_SECONDS)
        return {"message": Parcel(message)}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        assert self._trainer, "a sweep's checkpoints travel with its results"
        (Path(checkpoint_dir) / _CHECKPOINT).write_bytes(self._trainer.checkpoint())

    def load_checkpoint(self, checkpoint: Any) -> None:
        assert self._trainer, "a sweep's checkpoints travel with its assignments"
        self._trainer.restore((Path(checkpoint) / _CHECKPOINT).read_bytes())

    @staticmethod
    def _next_evaluation(trainer: Trainer) -> dict[str, Any]:
        progress = trainer.advance(trainer.next_evaluation)
        result = {"step": progress.step, "diverged": progress.diverged}
        if progress.diverged:
            return result | dict.fromkeys(("score", *SCORES), DIVERGED_SCORE) | {"done": True}
        (evaluation,) = progress.evaluations
        done = progress.step == trainer.settings.steps
        return (
            result
            | evaluation.terms
            | evaluation.scores
            | {"score": evaluation.scores[Options().score], "done": done}
        )
