"""The shape of a target's frozen features: a space in which rows of one class lie close together."""

from functools import lru_cache
from pathlib import Path

import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor
from torch.nn import functional

from uda_core.data.cache import Rows

ANCHORS = 4096
_DIMENSIONS = 256
_NEIGHBOURS = 5
_SHARPNESS = 30
_ROUNDS = 3


def _evened(rows: Tensor) -> Tensor:
    """A square root stops a few large features from deciding every distance."""
    return functional.normalize(rows.sign() * rows.abs().sqrt())


class Geometry:
    """Fitted to the target's first rows, the anchors, which are a random sample."""

    def __init__(self, anchors: Tensor) -> None:
        evened = _evened(anchors)
        self._mean = evened.mean(0)
        centred = (evened - self._mean).cpu().numpy()
        _, spreads, axes = randomized_svd(centred, min(_DIMENSIONS, *centred.shape), n_iter=2, random_state=0)
        # Half-way to whitening. All the way would blow up the noise in the weakest directions.
        self._axes = torch.from_numpy(axes.T / (spreads + 1e-6) ** 0.5).to(anchors)
        self._anchors = self._projected(anchors)
        self.places = self.place(anchors)

    def _projected(self, rows: Tensor) -> Tensor:
        return functional.normalize((_evened(rows) - self._mean) @ self._axes)

    def place(self, rows: Tensor) -> Tensor:
        """Unit vectors, each moved half-way towards its nearest anchors."""
        projected = self._projected(rows)
        nearest = (projected @ self._anchors.T).topk(min(_NEIGHBOURS + 1, len(self._anchors))).indices
        return functional.normalize(projected + self._anchors[nearest].mean(1))

    def centres(self, probabilities: Tensor) -> Tensor:
        """A centre for each class: a few rounds of soft k-means, from the anchors' class probabilities."""
        for _ in range(_ROUNDS):
            centres = functional.normalize(probabilities.T @ self.places)
            probabilities = (_SHARPNESS * self.places @ centres.T).softmax(1)
        return centres


@lru_cache(maxsize=8)
def geometry_of(features: Path, device: torch.device) -> Geometry:
    """Kept for the process's later runs. A cache file's name follows its content."""
    rows = Rows(features)
    return Geometry(torch.from_numpy(rows.take(range(len(rows))[:ANCHORS])).to(device).float())
