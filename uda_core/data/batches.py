"""A task's rows as batches. A step's batch depends on the seed, the task and the step alone."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from uda_core.data.augment import to_inputs
from uda_core.data.cache import Rows, cache_file
from uda_core.data.prepared import PreparedTask
from uda_core.methods.step import Batch
from uda_core.seeding import generator
from uda_core.settings import Crop, Settings

_EVALUATION_VALUES = 1 << 20
_LEAST_EVALUATION_ROWS = 32


@lru_cache(maxsize=8)
def _shuffled(rows: int, *stream: object) -> Tensor:
    return torch.randperm(rows, generator=generator(*stream))


def sample_rows(rows: int, size: int, step: int, *stream: object) -> Tensor:
    """Step `step`'s share of an endless series of shuffled passes over `rows` rows."""
    first_pass, offset = divmod(step * size, rows)
    last_pass = (step * size + size - 1) // rows
    pieces = [_shuffled(rows, *stream, number) for number in range(first_pass, last_pass + 1)]
    pieces[0] = pieces[0][offset : offset + size]
    return torch.cat(pieces)[:size]


class TaskData:
    def __init__(self, task: PreparedTask, *, holdout: bool, device: torch.device) -> None:
        self.task = task
        self.device = device
        self.source = Rows(cache_file(task.source))
        self.target = Rows(cache_file(task.target))
        self.target_test = Rows(cache_file(task.target_test)) if task.target_test else None
        annotations = Rows(cache_file(task.source_labels)).take(range(len(self.source)))
        self.labels, in_validation = torch.from_numpy(annotations).unbind(1)
        everything = torch.arange(len(self.source))
        self.validation_rows = everything[in_validation == 1]
        self.training_rows = everything[in_validation == 0] if holdout else everything

    def batch(self, settings: Settings, seed: int, step: int) -> Batch:
        stream = (seed, self.task.name)
        source_rows = sample_rows(len(self.training_rows), settings.batch_size, step, *stream, "source")
        target_rows = sample_rows(len(self.target), settings.batch_size, step, *stream, "target")
        in_source = self.training_rows[source_rows]
        crops = generator(*stream, "crops", step)
        return Batch(
            source=self._inputs(self.source, in_source.tolist(), settings.crop, crops),
            labels=self.labels[in_source].to(self.device, non_blocking=True),
            target=self._inputs(self.target, target_rows.tolist(), settings.crop, crops),
            source_rows=source_rows,
            target_rows=target_rows,
            progress=step / settings.steps,
        )

    def in_order(self, rows: Rows, positions: Sequence[int]) -> Iterator[Tensor]:
        """Inputs for evaluation, in pieces small enough to stay in the processor's caches."""
        size = min(256, max(_LEAST_EVALUATION_ROWS, _EVALUATION_VALUES // torch.Size(rows.shape).numel()))
        for start in range(0, len(positions), size):
            yield self._inputs(rows, positions[start : start + size])

    def _inputs(
        self, rows: Rows, positions: Sequence[int], crop: Crop = "none", crops: torch.Generator | None = None
    ) -> Tensor:
        stored = torch.from_numpy(rows.take(positions)).to(self.device, non_blocking=True)
        return to_inputs(stored, self.task.pixels, crop, crops) if self.task.pixels else stored.float()
