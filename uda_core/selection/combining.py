"""One answer from several runs: the mean of their probabilities, weighted by their fit to the target."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, logsumexp, softmax

TEMPERATURE = 0.01
"""A run that fits worse by this much weighs e times less."""
HEAD_START = 0.02
"""Added to the reference's fit, so that other runs displace it only on evidence."""
# A lighter run would only make the exported model larger and slower.
_LEAST_WEIGHT = 0.01


def member_weights(
    fits: Sequence[float],
    reference: int | None,
    temperature: float = TEMPERATURE,
    head_start: float = HEAD_START,
) -> NDArray[np.float64]:
    """`reference` is the place among `fits` of the run to fall back on, if there is one."""
    weights = softmax(
        [(fit + (head_start if at == reference else 0)) / temperature for at, fit in enumerate(fits)]
    )
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    return np.asarray(weights / weights.sum())


def mean_logits(logits: Sequence[NDArray[np.floating]], weights: NDArray[np.float64]) -> NDArray[np.float32]:
    """The logarithm of the weighted mean of the runs' probabilities."""
    terms = [
        np.log(weight) + log_softmax(each, 1) for each, weight in zip(logits, weights, strict=True) if weight
    ]
    return np.asarray(logsumexp(terms, axis=0), np.float32)
