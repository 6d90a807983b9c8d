"""A task as training sees it. Target labels are not part of it."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from uda_core.cache import cache_file
from uda_core.inputs.base import Input
from uda_core.inputs.rows import Rows
from uda_core.selection.geometry import read_geometry
from uda_core.settings import Strict


class PreparedTask(Strict):
    """Names of files in the cache. They are hashes of the content, so they hold on every machine."""

    name: str
    classes: int
    input: Input
    weights: str | None
    source: str
    source_labels: str
    """Each source row's class number, and whether it is in the validation split."""
    target: str
    target_test: str | None
    geometry: str

    @property
    def files(self) -> list[str]:
        names = (self.weights, self.source, self.source_labels, self.target, self.target_test, self.geometry)
        return [name for name in names if name]


class TaskData:
    """A prepared task's files, opened for one run."""

    def __init__(self, task: PreparedTask, *, holdout: bool, device: torch.device) -> None:
        self.task = task
        self.device = device
        self.source = Rows(cache_file(task.source))
        self.target = Rows(cache_file(task.target))
        self.target_test = Rows(cache_file(task.target_test)) if task.target_test else None
        self.geometry = read_geometry(cache_file(task.geometry))
        annotations = Rows(cache_file(task.source_labels)).take(range(len(self.source)))
        self.labels, in_validation = torch.from_numpy(annotations).unbind(1)
        everything = torch.arange(len(self.source))
        self.validation_rows = everything[in_validation == 1]
        self.training_rows = everything[in_validation == 0] if holdout else everything

    def take(self, rows: Rows, positions: Sequence[int]) -> Tensor:
        """Rows as they are cached, on the run's device."""
        return torch.from_numpy(rows.take(positions)).to(self.device, non_blocking=True)

    def in_order(self, rows: Rows, positions: Sequence[int]) -> Iterator[Tensor]:
        """Batches of inputs for evaluation, with no augmentation."""
        size = self.task.input.rows_at_once
        for start in range(0, len(positions), size):
            yield self.task.input.to_inputs(self.take(rows, positions[start : start + size]))
