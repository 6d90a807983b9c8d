"""Rows as vectors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
MOST_DEVIATIONS = 5


def unit(rows: NDArray[Any]) -> Matrix:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12), np.float32)


def flat(rows: NDArray[Any]) -> Matrix:
    return rows.reshape(len(rows), -1).astype(np.float32)


def standardised(rows: Matrix, by: Matrix, weights: NDArray[np.float64] | None = None) -> Matrix:
    """In the deviations of `by`, from its mean. No value stays far from its own column's middle."""
    mean = np.average(by, axis=0, weights=weights).astype(np.float32)
    deviation = np.sqrt(np.average(np.square(by - mean), axis=0, weights=weights)).astype(np.float32)
    scores = (rows - mean) / np.where(deviation > 1e-9, deviation, 1)
    middle = np.median(scores, axis=0)
    return np.asarray(scores.clip(middle - MOST_DEVIATIONS, middle + MOST_DEVIATIONS), np.float32)


def principal_axes(rows: Matrix, most: int) -> Matrix:
    """A column for each of the directions in which the rows reach furthest."""
    # Late, because it takes a second that reading a record has no use for.
    from sklearn.utils.extmath import randomized_svd

    return np.asarray(randomized_svd(rows, min(most, *rows.shape), n_iter=2, random_state=0)[2].T)


def nearest(similarities: Matrix, count: int) -> NDArray[np.intp]:
    count = min(count, similarities.shape[1])
    return np.argpartition(-similarities, count - 1, axis=1)[:, :count]


def neighbours(rows: Matrix, count: int) -> NDArray[np.intp]:
    """For each of these unit vectors, the nearest others."""
    similarities = rows @ rows.T
    np.fill_diagonal(similarities, -np.inf)
    return nearest(similarities, min(count, max(1, len(rows) - 1)))
