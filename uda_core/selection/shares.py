"""Estimating the share of each class in the target, without its labels.

A shifted mean may be the domain's doing, or come from other class shares. So there are four hypotheses:
the source's shares, equal shares, those that a source classifier counts in the target, and a compromise.
A shift of each column leaves the columns' correlations alone, and other class shares change them. So the
correlations decide. They must not choose among many more, or they fit the domain's shift too.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from uda_core.selection.discriminants import Discriminants
from uda_core.selection.vectors import Matrix, standardised, unit

Shares = NDArray[np.float64]
_COMPARED_ROWS = 1000
# No class is ruled out, so that every weight is defined.
_LEAST_SHARE = 1e-4


def estimate_shares(
    source: Matrix, labels: NDArray[np.integer], target: Matrix, space: Discriminants
) -> Shares:
    """From a random sample of each domain's features."""
    classes = len(space.centres)
    usual = np.bincount(labels, minlength=classes) / len(labels)
    logits = space.target @ space.centres.T - np.square(space.centres).sum(1) / 2
    counted = softmax(logits.astype(np.float64), axis=1).mean(0)

    def mismatch(shares: Shares) -> float:
        weights = row_weights(labels[:_COMPARED_ROWS], shares)
        return _mismatch(source[:_COMPARED_ROWS], weights, target[:_COMPARED_ROWS])

    between = np.sqrt(usual * counted)
    hypotheses = (usual, np.ones(classes), between, counted)
    chosen = min(((each / each.sum()).clip(min=_LEAST_SHARE) for each in hypotheses), key=mismatch)
    return np.asarray(chosen / chosen.sum())


def row_weights(labels: NDArray[np.integer], shares: Shares) -> NDArray[np.float64]:
    """Weights that add up to 1, and give the rows' classes these shares."""
    weights = shares[labels] / np.bincount(labels)[labels]
    return np.asarray(weights / weights.sum())


def _mismatch(source: Matrix, weights: NDArray[np.float64], target: Matrix) -> float:
    """How far the weighted source's correlations are from the target's, up to a constant.

    It is the unbiased MMD² with the kernel cos², once each domain is standardised by itself.
    """
    source, target = unit(standardised(source, source, weights)), unit(standardised(target, target))
    pairs = np.outer(weights, weights)
    np.fill_diagonal(pairs, 0)
    within = (pairs * np.square(source @ source.T)).sum() / pairs.sum()
    return float(within - 2 * weights @ np.square(source @ target.T).mean(1))
