"""Telling wild cells, such as a -9999 that stands for "missing", from a column's ordinary values."""

import math

import numpy as np
from numpy.typing import NDArray

_TAIL = 0.01
_SPANS = 10


def fences(rows: NDArray[np.floating]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each column, the limits beyond which a cell is wild.

    They lie ten spans outside the column's span, which is its range less the outer hundredth on each side.
    """
    left_out = min(math.ceil(_TAIL * len(rows)), (len(rows) - 1) // 4)
    low, high = np.sort(rows, axis=0)[[left_out, -1 - left_out]].astype(np.float64)
    spans = high - low
    # A sparse column has no span. Such columns tend to share their unit with the table's others.
    margin = _SPANS * np.where(spans > 0, spans, spans.max() or np.inf)
    return low - margin, high + margin
