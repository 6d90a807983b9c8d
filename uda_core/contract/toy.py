"""A task that any method solves in a fraction of a second, and small runs on it."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from uda_core.data.cache import cached, write_rows
from uda_core.data.prepare import prepare_geometry
from uda_core.data.prepared import PreparedTask
from uda_core.files import digest
from uda_core.methods.registry import find_method
from uda_core.models.spec import TABLE
from uda_core.settings import Settings, Value
from uda_core.training.run import RunSpec, evenly_spaced
from uda_core.training.trainer import Trainer

CPU = torch.device("cpu")
LABELS = np.arange(90) % 3
# Not a whole number of rounds of the classes, so that rows confused with positions get wrong labels.
IN_VALIDATION = np.arange(90) < 13
_SMALL = {"bottleneck": 16, "head_width": 16, "discriminator_width": 16, "small_head_weights": False}


def _stored(rows: NDArray[Any]) -> str:
    return cached(f"tables/{digest(rows.tolist())}.arrow", lambda path: write_rows(path, rows, "toy task"))


def toy_task() -> PreparedTask:
    """Three clusters of 12 features, shifted in the target. Both domains' labels are `LABELS`."""
    random = np.random.default_rng(0)
    centres = 3 * np.eye(12)[LABELS]
    source, target = (centres + shift + random.normal(0, 0.4, centres.shape) for shift in (0, 0.3))
    task = PreparedTask(
        name="here->there",
        classes=3,
        backbone=TABLE,
        weights=None,
        pixels=None,
        source=_stored(source.astype(np.float16)),
        source_labels=_stored(np.array([LABELS, IN_VALIDATION]).T),
        target=_stored(target.astype(np.float16)),
        target_test=None,
        geometry="",
    )
    return task.model_copy(update={"geometry": prepare_geometry(task)})


def small_settings(method: str, **overrides: Value) -> Settings:
    settings_class = find_method(method).settings_class
    small = {name: value for name, value in _SMALL.items() if name in settings_class.model_fields}
    return settings_class.parse(small | overrides)


def small_trainer(
    method: str,
    task: PreparedTask,
    *,
    seed: int = 0,
    evaluations: int = 1,
    feature_steps: tuple[int, ...] = (),
    device: torch.device = CPU,
    **overrides: Value,
) -> Trainer:
    settings = small_settings(method, **{"steps": 6, "batch_size": 8, "lr": 0.02} | overrides)
    spec = RunSpec(
        method=method,
        settings=settings.model_dump(),
        task=task,
        seed=seed,
        evaluation_steps=evenly_spaced(settings.steps, evaluations),
        feature_steps=feature_steps,
    )
    return Trainer(spec, device)


def restored(trainer: Trainer) -> Trainer:
    fresh = Trainer(trainer.spec, trainer.data.device)
    fresh.restore(trainer.checkpoint())
    return fresh
