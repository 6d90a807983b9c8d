"""Labels for target rows, from clusters in the frozen features that start at the model's predictions."""

from typing import Any

import torch
from torch import Tensor

from uda_core.data.batches import TaskData
from uda_core.methods.base import Method
from uda_core.training.evaluation import outputs

_STEPS_BETWEEN_FITS = 50


class Clusters:
    def __init__(self, data: TaskData) -> None:
        self._data = data
        self.state: dict[str, Tensor] = {}

    def labels(self, method: Method[Any], rows: Tensor, step: int) -> Tensor:
        data, geometry = self._data, self._data.geometry
        if step % _STEPS_BETWEEN_FITS == 0:
            logits = outputs(method, data, data.target, range(len(geometry.target)))
            self.state["centres"] = torch.from_numpy(geometry.centres(logits)).to(data.device)
        # In most targets every row is an anchor, whose place is known.
        known = len(geometry.target) == len(data.target)
        places = geometry.places[rows.numpy()] if known else geometry.place(data.target.take(rows.tolist()))
        return (torch.from_numpy(places).to(data.device, non_blocking=True) @ self.state["centres"].T).argmax(
            1
        )
