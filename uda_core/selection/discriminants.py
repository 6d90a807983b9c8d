"""Linear discriminant analysis: the few directions that tell the source's classes apart."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uda_core.selection.vectors import Matrix, principal_axes, standardised

_DIMENSIONS = 200
_SHRINKAGE = 0.2


class Discriminants(NamedTuple):
    """Coordinates in which the source's classes scatter by about 1 in every direction."""

    centres: Matrix
    """Of the source's classes."""
    target: Matrix


def discriminants(source: Matrix, labels: NDArray[np.integer], target: Matrix, classes: int) -> Discriminants:
    source, target = standardised(source, source), standardised(target, source)
    if source.shape[1] > _DIMENSIONS:
        axes = principal_axes(np.vstack([source, target]), _DIMENSIONS)
        source, target = source @ axes, target @ axes
    members = (labels == np.arange(classes)[:, None]).astype(np.float32)
    centres = members @ source / members.sum(1, keepdims=True).clip(min=1)
    scatter = source - centres[labels]
    variances, axes = np.linalg.eigh(scatter.T @ scatter / len(source))
    # Whitening all the way would trust directions in which the source just happens not to vary.
    axes /= np.sqrt((1 - _SHRINKAGE) * variances.clip(min=0) + _SHRINKAGE * variances.mean() + 1e-9)
    between = np.linalg.svd((centres - centres.mean(0)) @ axes, full_matrices=False)[2][: classes - 1]
    axes = axes @ between.T
    return Discriminants(centres @ axes, target @ axes)
