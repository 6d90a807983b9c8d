"""Small prepared tasks, and trainers for them."""

import numpy as np
from safetensors.torch import load

from tests.support.networks import CPU, assert_identical, small_settings
from uda_core.data.cache import cached, write_rows
from uda_core.data.dataset import Dataset
from uda_core.data.prepare import prepare_tasks
from uda_core.data.prepared import PreparedTask
from uda_core.models.spec import BackboneSpec
from uda_core.training.run import RunSpec, evenly_spaced
from uda_core.training.trainer import Trainer

BLOB_LABELS = np.arange(90) % 3
# Not a whole number of rounds of the classes, so that rows confused with positions get wrong labels.
BLOB_IN_VALIDATION = np.arange(90) < 13


def _store(name, rows):
    return cached(f"blobs/{name}.arrow", lambda path: write_rows(path, rows))


def feature_task():
    """Three clusters of 12 features, shifted in the target. Both domains' labels are `BLOB_LABELS`."""
    random = np.random.default_rng(0)
    centres = 3 * np.eye(12)[BLOB_LABELS]
    source, target = (centres + shift + random.normal(0, 0.4, centres.shape) for shift in (0, 0.3))
    return PreparedTask(
        name="here->there",
        classes=3,
        backbone=BackboneSpec(name="test_resnet", frozen=True, pretrained=False),
        weights=None,
        pixels=None,
        source=_store("source", source.astype(np.float16)),
        source_labels=_store("labels", np.array([BLOB_LABELS, BLOB_IN_VALIDATION]).T),
        target=_store("target", target.astype(np.float16)),
        target_test=None,
    )


def image_task(folder, **backbone):
    return prepare_tasks([(Dataset(str(folder)).tasks("dark:light")[0], BackboneSpec(**backbone))])[0]


def make_trainer(name, task, *, seed=0, evaluations=1, feature_steps=(), device=CPU, **overrides):
    settings = small_settings(name, **{"steps": 6, "batch_size": 8, "lr": 0.02} | overrides)
    spec = RunSpec(
        method=name,
        settings=settings.model_dump(),
        task=task,
        seed=seed,
        evaluation_steps=evenly_spaced(settings.steps, evaluations),
        feature_steps=feature_steps,
    )
    return Trainer(spec, device)


def restored(trainer):
    fresh = Trainer(trainer.spec, trainer.data.device)
    fresh.restore(trainer.checkpoint())
    return fresh


def reported(*stretches):
    """Each evaluation, without its timing."""
    return [each.model_dump(exclude={"step_seconds"}) for part in stretches for each in part.evaluations]


def assert_same_state(first, second):
    assert_identical(load(first.checkpoint()), load(second.checkpoint()))
