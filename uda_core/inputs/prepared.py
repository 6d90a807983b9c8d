"""A task as training sees it. Target labels are not part of it."""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from uda_core.cache import cache_file
from uda_core.inputs.base import Input
from uda_core.inputs.rows import Rows
from uda_core.inputs.scaled import read_parts, scale_domains
from uda_core.selection.geometry import read_geometry
from uda_core.selection.shares import row_weights
from uda_core.settings import Settings, Strict
from uda_core.uploads import upload


class PreparedTask(Strict):
    """Names of files in the cache. They are hashes of the content, so they hold on every machine."""

    name: str
    classes: int
    input: Input
    weights: str | None
    source: str
    source_labels: str
    """Each source row's class number, and whether it is in the validation split."""
    source_parts: str | None = None
    """Of several sources, the number of the one that each row came from."""
    target: str
    target_test: str | None
    geometry: str
    named_target: str | None = None
    """Each target row's class by the classes' names alone, if those are to be trusted."""

    @property
    def files(self) -> list[str]:
        names = (self.weights, self.source, self.source_labels, self.target, self.target_test, self.geometry)
        return [name for name in (*names, self.source_parts, self.named_target) if name]


class TaskData:
    """A prepared task's files, opened for one run."""

    last_taken: ClassVar[float] = 0
    """When any run in this process last took a batch, by the monotonic clock."""

    def __init__(
        self, task: PreparedTask, settings: Settings, *, holdout: bool, device: torch.device
    ) -> None:
        self.task = task
        self.device = device
        self.geometry = read_geometry(cache_file(task.geometry))
        self.labels, in_validation = torch.from_numpy(Rows(cache_file(task.source_labels)).all()).unbind(1)
        everything = torch.arange(len(self.labels))
        self.validation_rows = everything[in_validation == 1]
        self.training_rows = everything[in_validation == 0] if holdout else everything

        self.shares = self.geometry.shares if settings.class_shares == "estimated" else None
        """The shares of the classes among the source rows that are drawn. None takes them as they come."""
        weights, self.cumulative_weights = None, None
        if self.shares is not None:
            trained, labels = self.training_rows.numpy(), self.labels.numpy()
            self.cumulative_weights = torch.from_numpy(row_weights(labels[trained], self.shares).cumsum())
            # Each source is scaled as if it had those shares.
            weights, parts = np.zeros(len(labels)), read_parts(task.source_parts, len(labels))[trained]
            for rows in (trained[parts == part] for part in np.unique(parts)):
                weights[rows] = row_weights(labels[rows], self.shares)
        source, target = scale_domains(
            task.input, settings.column_scaling, task.source, task.target, weights, task.source_parts
        )
        self.source, self.target = source.rows(task.source), target.rows(task.target)
        self.target_test = target.rows(task.target_test) if task.target_test else None
        self.target_scaler = target.scaler

    @cached_property
    def plain_target(self) -> Rows:
        """The target's rows as the geometry was fitted to them."""
        task = self.task
        _, target = scale_domains(task.input, task.input.plain_scaling, task.source, task.target)
        return target.rows(task.target)

    def take(self, rows: Rows, positions: Sequence[int]) -> Tensor:
        """Rows on the run's device."""
        TaskData.last_taken = time.monotonic()
        return upload(torch.from_numpy(rows.take(positions)), self.device)

    def in_order(self, rows: Rows, positions: Sequence[int]) -> Iterator[Tensor]:
        """Batches of inputs for evaluation, with no augmentation."""
        size = self.task.input.rows_at_once
        for start in range(0, len(positions), size):
            yield self.task.input.to_inputs(self.take(rows, positions[start : start + size]))
