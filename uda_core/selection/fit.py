"""How well classes predicted for the target fit its rows, whatever the classes' shares.

Each term alone can be pleased by a wrong answer: the first by cutting through clusters, and the second
by giving whole clusters the wrong class. So each checks the other.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from uda_core.errors import InputError
from uda_core.selection.geometry import Geometry

Classes = NDArray[np.integer]
NEIGHBOUR_WEIGHT = 0.5


def fit(predicted: Classes, spaces: Sequence[Geometry], neighbour_weight: float = NEIGHBOUR_WEIGHT) -> float:
    """At most 1. Runs on different inputs can be compared if each is measured in all of their `spaces`."""
    explained, agreement = np.mean([fit_terms(predicted, space) for space in spaces], axis=0)
    return float(explained + neighbour_weight * agreement) / (1 + neighbour_weight)


def fit_terms(predicted: Classes, space: Geometry) -> tuple[float, float]:
    """The variance that the source's class centres explain, and the neighbours' agreement."""
    if space.class_centres is None or space.target_points is None or space.plain_neighbours is None:
        raise InputError("this record is older than this score; run its command again to add what that needs")
    predicted = predicted[: len(space.target_points)]
    return (
        _explained(space.class_centres[predicted], space.target_points),
        neighbour_agreement(predicted, space.plain_neighbours),
    )


def _explained(centres: NDArray[np.floating], points: NDArray[np.floating]) -> float:
    """The share of the points' variance that their classes' centres explain, once shifted and stretched."""
    centres = centres - centres.mean(0, dtype=np.float64)
    covariance = max(0, float((centres * points).sum()))
    return covariance**2 / (float(np.square(centres).sum() * np.square(points).sum()) + 1e-12)


def neighbour_agreement(predicted: Classes, neighbours: NDArray[np.integer]) -> float:
    """How often neighbours get the same class: 0 by chance, and 1 always."""
    chance = np.square(np.bincount(predicted) / len(predicted)).sum()
    alike = (predicted[neighbours] == predicted[:, None]).mean()
    return float((alike - chance) / (1 - chance)) if chance < 1 else 0
