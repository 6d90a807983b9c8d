"""The kinds of input. To add one, implement `Input` in a file beside this one and list it here."""

from uda_core.datasets.tables.format import ColumnFormat
from uda_core.datasets.task import Task
from uda_core.inputs.base import Input
from uda_core.inputs.frozen import FrozenInput
from uda_core.inputs.pixels import PixelInput
from uda_core.inputs.spec import BackboneChoice, InputSpec
from uda_core.inputs.table import TableInput
from uda_core.inputs.table_networks import FrozenTableInput, TrainedTableInput
from uda_core.inputs.text import TextInput

_IN_ORDER = (TextInput, FrozenTableInput, TrainedTableInput, TableInput, FrozenInput, PixelInput)
KINDS: dict[str, type[Input]] = {each.kind: each for each in _IN_ORDER}


def choose_input(task: Task, wanted: BackboneChoice) -> InputSpec:
    """The first kind that suits the task's data and the user's backbone."""
    return next(filter(None, (each.choose(task, wanted) for each in KINDS.values())))


def create_input(spec: InputSpec, columns: ColumnFormat | None) -> Input:
    return KINDS[spec.kind].create(spec, columns)
