"""A task's geometry: a projection of its untrained features, in which rows of one class lie close together.

It is fitted once, to a random sample of each domain called the anchors. No run can change it.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from uda_core.errors import InputError
from uda_core.selection.discriminants import discriminants
from uda_core.selection.shares import estimate_shares
from uda_core.selection.vectors import Matrix, flat, nearest, neighbours, principal_axes, standardised, unit

GEOMETRY_VERSION = 3
"""Part of the cache key. Raise it whenever a geometry would come out differently."""
ANCHORS = 4096
NARROW_COLUMNS = 127
"""A table with at most this many columns is taken to hold measurements, and not a network's features."""
SCALING = ("low", "high", "mean", "scale")
_DIMENSIONS = 256
_NEIGHBOURS = 5
_PLAIN_DIMENSIONS, _PLAIN_NEIGHBOURS = 100, 10


def _evened(rows: NDArray[Any]) -> Matrix:
    """A square root stops a few large features from deciding every distance."""
    values = flat(rows)
    return unit(np.sign(values) * np.sqrt(np.abs(values)))


@dataclass(frozen=True)
class Geometry:
    mean: Matrix
    axes: Matrix
    source: Matrix
    source_labels: NDArray[np.integer]
    target: Matrix
    """The anchors as unit vectors, each domain centred on its own mean."""
    neighbours: NDArray[np.integer]
    """For each target anchor, the nearest others."""
    voters: NDArray[np.integer] | None = None
    """Of a narrow table only: for each source anchor, the nearest target anchors by plain distance."""
    shares: NDArray[np.float64] | None = None
    """The estimated share of each class in the target. Records of format 1 lack this and the rest."""
    class_centres: Matrix | None = None
    target_points: Matrix | None = None
    """The source's classes and the target's anchors, in the directions that tell those classes apart."""
    plain_neighbours: NDArray[np.integer] | None = None
    """For each target anchor, the nearest others once the columns are standardised."""
    scaling: NDArray[np.float64] | None = None
    """If the target's columns were scaled first: the `SCALING` of each."""

    @classmethod
    def fit(cls, source: NDArray[Any], source_labels: NDArray[np.integer], target: NDArray[Any]) -> Self:
        """From frozen features, a table's rows or a digit's pixels."""
        from sklearn.utils.extmath import randomized_svd

        source, target = _evened(source), _evened(target)
        mean = target.mean(0)
        _, spreads, axes = randomized_svd(
            target - mean, min(_DIMENSIONS, *target.shape), n_iter=2, random_state=0
        )
        # Half-way to whitening. All the way would blow up the noise in the weakest directions.
        axes = axes.T / np.sqrt(spreads.clip(min=1e-3 * spreads[0] + 1e-12))
        source, target = unit((source - source.mean(0)) @ axes), unit((target - mean) @ axes)
        return cls(mean, axes, source, source_labels, target, neighbours(target, _NEIGHBOURS))

    def with_voters(self, source: NDArray[Any], target: NDArray[Any]) -> Self:
        """A copy that has `voters`. `source` and `target` are the rows that it was fitted to."""
        closeness = source @ target.T - np.square(target).sum(1) / 2
        return replace(self, voters=nearest(closeness, _NEIGHBOURS))

    def with_classes(self, source: Matrix, labels: NDArray[np.integer], target: Matrix, classes: int) -> Self:
        """A copy with all that needs the source's labels. `source` must lack the held-out rows."""
        found, own = discriminants(source, labels, target, classes), standardised(target, target)
        return replace(
            self,
            shares=estimate_shares(source, labels, target, found),
            class_centres=found.centres,
            target_points=found.target - found.target.mean(0),
            plain_neighbours=neighbours(
                unit(own @ principal_axes(own, _PLAIN_DIMENSIONS)), _PLAIN_NEIGHBOURS
            ),
        )

    def write(self, path: Path) -> None:
        parts = {
            name: part for name in self.__dataclass_fields__ if (part := getattr(self, name)) is not None
        }
        halved = {name: parts[name].astype(np.float16) for name in ("source", "target")}
        save_file({name: np.ascontiguousarray(part) for name, part in (parts | halved).items()}, path)

    @cached_property
    def places(self) -> Matrix:
        """The target's anchors, each moved about half-way towards its neighbours."""
        around = self.target + self.target[self.neighbours].sum(1)
        return unit(self.target + around / (1 + self.neighbours.shape[1]))

    def project(self, rows: NDArray[Any]) -> Matrix:
        """Project any target rows in the way that the anchors in `target` were."""
        return unit((_evened(rows) - self.mean) @ self.axes)

    def place(self, projected: Matrix) -> Matrix:
        """Move projected rows towards their nearest anchors, as `places` moves the anchors."""
        return unit(projected + self.target[nearest(projected @ self.target.T, _NEIGHBOURS + 1)].mean(1))


@lru_cache(maxsize=16)
def read_geometry(path: Path) -> Geometry:
    """Remembered for this process's later runs. That is safe, as a file's name is a hash of its content."""
    try:
        parts: dict[str, Any] = load_file(path)
    except SafetensorError:
        raise InputError(f"{path} is damaged; delete it to have it made again") from None
    return Geometry(**parts | {name: parts[name].astype(np.float32) for name in ("source", "target")})
