"""How much a row resembles any of the source's classes, beside how much the target's rows usually do."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from uda_core.selection.geometry import Geometry
from uda_core.selection.vectors import Matrix, unit

UNFAMILIAR = 0.5
"""A row whose resemblance is below this share of the typical one resembles no class."""
_MOST_PROTOTYPES = 256
_ROWS_A_PROTOTYPE = 5
# Above the middle, as half of the target may be of classes that the source lacks.
_TYPICAL = 0.75


def prototypes(space: Geometry) -> Matrix:
    """The directions of small groups of source rows."""
    from sklearn.cluster import KMeans

    rows = np.unique(space.source, axis=0)
    count = max(len(rows) // _ROWS_A_PROTOTYPE, len(np.unique(space.source_labels)))
    groups = KMeans(min(count, _MOST_PROTOTYPES, len(rows)), n_init=1, max_iter=10, random_state=0)
    return unit(groups.fit(rows).cluster_centers_)


def by_features(spaces: Sequence[Geometry], directions: Sequence[Matrix]) -> Matrix:
    """For each of the target's anchors, its cosine with the nearest prototype, averaged over the spaces."""
    nearest = [(space.target @ each.T).max(1) for space, each in zip(spaces, directions, strict=True)]
    return np.asarray(np.mean(nearest, axis=0))


def by_logits(logits: NDArray[np.floating]) -> Matrix:
    """For a backbone that was trained, whose features no geometry describes."""
    return np.asarray(logits.max(1) - logits.mean(1))


def typical(resemblances: Matrix) -> float:
    return max(float(np.quantile(resemblances, _TYPICAL)), 1e-6)
