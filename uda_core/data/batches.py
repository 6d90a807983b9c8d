"""A task's rows as batches. A step's batch depends on the seed, the task and the step alone."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from uda_core.data.augment import to_inputs
from uda_core.data.cache import Rows, cache_file
from uda_core.data.geometry import read_geometry
from uda_core.data.prepared import PreparedTask
from uda_core.methods.step import Batch
from uda_core.seeding import generator
from uda_core.settings import Crop, Settings

_EVALUATED_IMAGES = 64
_EVALUATED_FEATURE_ROWS = 256
_SECOND_VIEW_WARP = 1.3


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
        self.geometry = read_geometry(cache_file(task.geometry))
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
        source, target = (
            self._stored(self.source, in_source.tolist()),
            self._stored(self.target, target_rows.tolist()),
        )
        crops = generator(*stream, "crops", step)
        return Batch(
            source=self._inputs(source, settings.crop, crops, settings.warp),
            labels=self.labels[in_source].to(self.device, non_blocking=True),
            target=self._inputs(target, settings.crop, crops, settings.warp),
            source_rows=source_rows,
            target_rows=target_rows,
            progress=step / settings.steps,
            second_view=self._second_view(target, settings, crops) if settings.second_view_weight else None,
        )

    def in_order(self, rows: Rows, positions: Sequence[int]) -> Iterator[Tensor]:
        """Inputs for evaluation, in pieces small enough to stay in the processor's caches."""
        size = _EVALUATED_IMAGES if self.task.pixels else _EVALUATED_FEATURE_ROWS
        for start in range(0, len(positions), size):
            yield self._inputs(self._stored(rows, positions[start : start + size]))

    def _stored(self, rows: Rows, positions: Sequence[int]) -> Tensor:
        return torch.from_numpy(rows.take(positions)).to(self.device, non_blocking=True)

    def _inputs(
        self, stored: Tensor, crop: Crop = "none", crops: torch.Generator | None = None, warp: float = 1
    ) -> Tensor:
        return to_inputs(stored, self.task.pixels, crop, crops, warp) if self.task.pixels else stored.float()

    def _second_view(self, stored: Tensor, settings: Settings, crops: torch.Generator) -> Tensor:
        """Photographs get a crop of any size, digits a wider warp, and features lose half their columns."""
        if not self.task.pixels:
            return 2 * stored.float() * torch.rand(stored.shape, generator=crops).round_().to(self.device)
        crop: Crop = "jitter" if settings.crop in ("jitter", "none") else "resized"
        return self._inputs(stored, crop, crops, _SECOND_VIEW_WARP * settings.warp)
