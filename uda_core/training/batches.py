"""A task's rows as batches. A step's batch depends on the seed, the task and the step alone."""

from functools import lru_cache

import torch
from torch import Tensor

from uda_core.inputs.prepared import TaskData
from uda_core.methods.step import Batch
from uda_core.seeding import generator
from uda_core.settings import Settings
from uda_core.uploads import upload

_STEPS_AHEAD = 4


@lru_cache(maxsize=8)
def _shuffled(rows: int, *stream: object) -> Tensor:
    return torch.randperm(rows, generator=generator(*stream))


def sample_rows(rows: int, size: int, step: int, *stream: object) -> Tensor:
    """A step's `size` positions. The steps walk through `rows` rows, which are reshuffled for each pass."""
    first_pass, offset = divmod(step * size, rows)
    last_pass = (step * size + size - 1) // rows
    pieces = [_shuffled(rows, *stream, number) for number in range(first_pass, last_pass + 1)]
    pieces[0] = pieces[0][offset : offset + size]
    return torch.cat(pieces)[:size]


def weighted_rows(cumulative_weights: Tensor, size: int, *stream: object) -> Tensor:
    """`size` positions, each drawn in proportion to its weight."""
    draws = torch.rand(size, dtype=torch.float64, generator=generator(*stream)) * cumulative_weights[-1]
    return torch.searchsorted(cumulative_weights, draws)


def _batch_rows(data: TaskData, settings: Settings, seed: int, step: int) -> tuple[Tensor, Tensor]:
    """Positions among the source's training rows, and among the target's."""
    stream = (seed, data.task.name)
    if data.cumulative_weights is None:
        source_rows = sample_rows(len(data.training_rows), settings.batch_size, step, *stream, "source")
    else:
        source_rows = weighted_rows(data.cumulative_weights, settings.batch_size, step, *stream, "source")
    return source_rows, sample_rows(len(data.target), settings.batch_size, step, *stream, "target")


def draw_batch(data: TaskData, settings: Settings, seed: int, step: int) -> tuple[Batch, torch.Generator]:
    """The step's batch, and the random stream that augmented it, for add-ons to go on with."""
    stream, augment = (seed, data.task.name), data.task.input.augment
    if data.source.may_be_cold or data.target.may_be_cold:
        source_rows, target_rows = _batch_rows(data, settings, seed, step + _STEPS_AHEAD)
        data.source.prefetch(data.training_rows[source_rows].tolist())
        data.target.prefetch(target_rows.tolist())
    source_rows, target_rows = _batch_rows(data, settings, seed, step)
    in_source = data.training_rows[source_rows]
    random = generator(*stream, "crops", step)
    batch = Batch(
        source=augment(data.take(data.source, in_source.tolist()), settings, random),
        labels=upload(data.labels[in_source], data.device),
        target=augment(data.take(data.target, target_rows.tolist()), settings, random),
        source_rows=source_rows,
        target_rows=target_rows,
        progress=step / settings.steps,
    )
    return batch, random
