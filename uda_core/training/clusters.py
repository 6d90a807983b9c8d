"""Labels for target rows, from clusters in the frozen geometry that start at the model's predictions."""

from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from uda_core.data.batches import TaskData
from uda_core.data.geometry import Matrix, unit
from uda_core.methods.base import Method
from uda_core.training.evaluation import outputs

_STEPS_BETWEEN_FITS = 50
_ROUNDS = 3
_SHARPNESS = 30
# Without it the clusters drift, and overrule a source that is nearly the target.
_PULL_OF_SOURCE = 0.5


class Clusters:
    def __init__(self, data: TaskData) -> None:
        self._data, self._geometry = data, data.geometry
        self._anchor_pulls = self._pulls(self._geometry.target)
        self.state: dict[str, Tensor] = {}

    def labels(self, method: Method[Any], rows: Tensor, step: int) -> Tensor:
        data, geometry = self._data, self._geometry
        if step % _STEPS_BETWEEN_FITS == 0:
            self.fit(outputs(method, data, data.target, range(len(geometry.target))))
        # In most targets every row is an anchor.
        if len(geometry.target) == len(data.target):
            places, pulls = geometry.places[rows.numpy()], self._anchor_pulls[rows.numpy()]
        else:
            projected = geometry.project(data.target.take(rows.tolist()))
            places, pulls = geometry.place(projected), self._pulls(projected)
        labels = (places @ self.state["centres"].cpu().numpy().T + pulls).argmax(1)
        return torch.from_numpy(labels).to(data.device, non_blocking=True)

    def fit(self, logits: Matrix) -> None:
        """A centre for each class: a few rounds of soft k-means, from the anchors' logits."""
        places = self._geometry.places
        for _ in range(_ROUNDS):
            centres = unit(softmax(logits, axis=1).T @ places)
            logits = _SHARPNESS * (places @ centres.T + self._anchor_pulls)
        self.state["centres"] = torch.from_numpy(centres)

    def _pulls(self, projected: Matrix) -> Matrix:
        """Towards each class, by the nearest source row that has it."""
        similarities, labels = self._geometry.source @ projected.T, self._geometry.source_labels
        nearest = [
            similarities[labels == label].max(0, initial=0) for label in range(self._data.task.classes)
        ]
        return np.asarray(_PULL_OF_SOURCE * np.transpose(nearest), np.float32)
