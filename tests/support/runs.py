"""Small prepared tasks, and comparing what trainers did."""

from safetensors.torch import load

from tests.support.networks import assert_identical
from uda_core.datasets.dataset import Dataset
from uda_core.inputs.kinds import choose_input, create_input
from uda_core.inputs.prepare import prepare_tasks
from uda_core.inputs.spec import BackboneChoice
from uda_core.training.batches import draw_batch
from uda_core.training.device import local_extractor


def prepared_task(task, **backbone):
    kind = create_input(choose_input(task, BackboneChoice(**backbone)), task.columns)
    return prepare_tasks([(task, kind)], local_extractor)[0]


def image_task(folder, **backbone):
    return prepared_task(Dataset(str(folder)).tasks("dark:light")[0], **backbone)


def batch_of(data, settings, seed, step):
    return draw_batch(data, settings, seed, step)[0]


def reported(*results):
    """Each evaluation, without its timing."""
    return [each.model_dump(exclude={"step_seconds"}) for result in results for each in result.evaluations]


def assert_same_state(first, second):
    assert_identical(load(first.checkpoint()), load(second.checkpoint()))
