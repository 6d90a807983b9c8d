"""A task that any method solves in a fraction of a second, and small runs on it."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from uda_core.addons.registry import run_settings_class
from uda_core.cache import cache_name, cached
from uda_core.datasets.tables.format import ColumnFormat
from uda_core.inputs.prepare import prepare_geometry
from uda_core.inputs.prepared import PreparedTask
from uda_core.inputs.rows import write_rows
from uda_core.inputs.table import TableInput
from uda_core.methods.registry import find_method
from uda_core.settings import Settings, Value
from uda_core.training.device import CPU, local_extractor
from uda_core.training.result import evenly_spaced
from uda_core.training.run import RunSpec
from uda_core.training.trainer import Trainer

LABELS = np.arange(90) % 3
# Not a whole number of rounds of the classes, so that rows confused with positions get wrong labels.
IN_VALIDATION = np.arange(90) < 13
_SMALL = {"bottleneck": 16, "head_width": 16, "discriminator_width": 16, "small_head_weights": False}


def _stored(rows: NDArray[Any]) -> str:
    name = cache_name("tables/{}.arrow", rows.tolist(), version=TableInput.cache_version)
    return cached(name, lambda path: write_rows(path, rows, "toy task"))


def toy_task() -> PreparedTask:
    """Three clusters of 12 features, shifted in the target. Both domains' labels are `LABELS`."""
    random = np.random.default_rng(0)
    centres = 3 * np.eye(12)[LABELS]
    source, target = (centres + shift + random.normal(0, 0.4, centres.shape) for shift in (0, 0.3))
    as_they_are = ColumnFormat(names=(), mean=(0,) * 12, scale=(1,) * 12, ends_in_fractions=True)
    kind = TableInput(preprocessing=as_they_are)
    source_file, target_file = _stored(source.astype(np.float16)), _stored(target.astype(np.float16))
    labels = _stored(np.array([LABELS, IN_VALIDATION]).T)
    geometry = prepare_geometry(kind, source_file, labels, target_file, local_extractor)
    files = {"source": source_file, "source_labels": labels, "target": target_file, "geometry": geometry}
    return PreparedTask(name="here->there", classes=3, input=kind, weights=None, target_test=None, **files)


def small_settings(method: str, **overrides: Value) -> Settings:
    settings_class = run_settings_class(find_method(method).load())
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
    """`method` is a name or a file."""
    settings = small_settings(method, **{"steps": 6, "batch_size": 8, "lr": 0.02} | overrides)
    spec = RunSpec(
        method=find_method(method),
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
