"""One answer from several runs: the mean of their probabilities, weighted by the evidence for each."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, logsumexp, softmax

CONSENSUS_WEIGHT = 0.5
NAMES_WEIGHT = 0.25
TEMPERATURE = 0.01
"""A run whose merit is lower by this much weighs e times less."""
HEAD_START = 0.02
"""Added to the reference's merit, so that other runs displace it only on evidence."""
# A lighter run would only make the exported model larger and slower.
_LEAST_WEIGHT = 0.01


def merits(
    logits: Sequence[NDArray[np.floating]],
    fits: Sequence[float],
    named: NDArray[np.integer] | None,
    consensus_weight: float = CONSENSUS_WEIGHT,
    names_weight: float = NAMES_WEIGHT,
) -> NDArray[np.float64]:
    """Each run's fit to the target, checked by witnesses that do not share the fit's blind spots.

    One is the plain mean of all the runs. The other is `named`, the rows' classes by their names alone.
    """
    consensus = sum(softmax(each, 1) for each in logits) / len(logits)
    predictions = np.stack([each.argmax(1) for each in logits])
    support = np.take_along_axis(consensus, predictions.T, axis=1).mean(0)
    by_names = 0 if named is None else (predictions == named).mean(1)
    return np.asarray(np.add(fits, consensus_weight * support) + names_weight * by_names)


def member_weights(
    merits: NDArray[np.float64],
    reference: int | None,
    temperature: float = TEMPERATURE,
    head_start: float = HEAD_START,
) -> NDArray[np.float64]:
    """`reference` is the place among `merits` of the run to fall back on, if there is one."""
    is_reference = np.arange(len(merits)) == reference
    weights = softmax(np.where(is_reference, merits + head_start, merits) / temperature)
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    return np.asarray(weights / weights.sum())


def mean_logits(logits: Sequence[NDArray[np.floating]], weights: NDArray[np.float64]) -> NDArray[np.float32]:
    """The logarithm of the weighted mean of the runs' probabilities."""
    terms = [
        np.log(weight) + log_softmax(each, 1) for each, weight in zip(logits, weights, strict=True) if weight
    ]
    return np.asarray(logsumexp(terms, axis=0), np.float32)
