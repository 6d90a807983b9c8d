"""Telling wild cells, such as a -9999 that stands for "missing", from a column's ordinary values."""

import math

import numpy as np
from numpy.typing import NDArray

_TAIL = 0.01
_SPANS = 10
# Between distinct values. With fewer, the end values may be all that the column has to say.
_FEWEST_STEPS = 8


def fences(rows: NDArray[np.floating]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each column, the limits beyond which a cell is wild.

    They lie ten spans outside the column's span, which is its range less the outer hundredth on each side.
    A mark may fill more than a hundredth, so the span is also no more than the range less its two end values.
    """
    left_out = min(math.ceil(_TAIL * len(rows)), (len(rows) - 1) // 4)
    ordered = np.sort(rows, axis=0).astype(np.float64)
    low, high = ordered[[left_out, -1 - left_out]]
    spans = high - low
    # A sparse column has no span. Such columns tend to share their unit with the table's others.
    margin = _SPANS * np.where(spans > 0, spans, spans.max() or np.inf)
    inner = (ordered > ordered[0]) & (ordered < ordered[-1])
    # The zeros of a sparse column are no mark.
    has_inner = ((np.diff(ordered, axis=0) > 0).sum(0) >= _FEWEST_STEPS) & (ordered[0] != 0)
    second = np.where(has_inner, ordered.min(0, where=inner, initial=np.inf), -np.inf)
    last_but_one = np.where(has_inner, ordered.max(0, where=inner, initial=-np.inf), np.inf)
    reach = _SPANS * (last_but_one - second)
    return np.maximum(low - margin, second - reach), np.minimum(high + margin, last_but_one + reach)
