"""Small prepared tasks, and comparing what trainers did."""

from safetensors.torch import load

from tests.support.networks import assert_identical
from uda_core.data.dataset import Dataset
from uda_core.data.prepare import prepare_tasks
from uda_core.models.spec import BackboneSpec


def image_task(folder, **backbone):
    return prepare_tasks([(Dataset(str(folder)).tasks("dark:light")[0], BackboneSpec(**backbone))])[0]


def reported(*stretches):
    """Each evaluation, without its timing."""
    return [each.model_dump(exclude={"step_seconds"}) for part in stretches for each in part.evaluations]


def assert_same_state(first, second):
    assert_identical(load(first.checkpoint()), load(second.checkpoint()))
