"""Labels for target rows, from clusters in the frozen features that start at the model's predictions."""

from typing import Any

import torch
from torch import Tensor

from uda_core.data.batches import TaskData
from uda_core.data.cache import cache_file
from uda_core.data.geometry import geometry_of
from uda_core.methods.base import Method
from uda_core.methods.step import Batch
from uda_core.training.evaluation import outputs

_STEPS_BETWEEN_FITS = 50


class Clusters:
    def __init__(self, data: TaskData) -> None:
        self._data = data
        self._geometry = geometry_of(cache_file(data.task.target), data.device)
        self.state: dict[str, Tensor] = {}

    @torch.no_grad()
    def labels(self, method: Method[Any], batch: Batch, step: int) -> Tensor:
        geometry = self._geometry
        if step % _STEPS_BETWEEN_FITS == 0:
            logits = outputs(method, self._data, self._data.target, range(len(geometry.places)))
            self.state["centres"] = geometry.centres(torch.from_numpy(logits).to(batch.target).softmax(1))
        # Anchors are most targets' every row, and their places are known.
        all_anchors = len(geometry.places) == len(self._data.target)
        places = geometry.places[batch.target_rows] if all_anchors else geometry.place(batch.target)
        return (places @ self.state["centres"].T).argmax(1)
