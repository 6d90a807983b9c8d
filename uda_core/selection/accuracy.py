"""Accuracy with an interval, from labelled rows that may not all be a random sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

_TAIL = 0.025
_BY_CHANCE = 1e-4
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Accuracy:
    """Shares from 0 to 1. The interval holds the truth at least 95 times in 100."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.1%} (95% interval {self.low:.1%} to {self.high:.1%})"


def accuracy_of(right: int, rows: int) -> Accuracy:
    """Of a random sample, with Clopper and Pearson's interval."""
    low = betaincinv(right, rows - right + 1, _TAIL) if right else 0
    high = betaincinv(right + 1, rows - right, 1 - _TAIL) if right < rows else 1
    return Accuracy(right / rows, float(low), float(high))


def overall_accuracy(is_right: Flags, is_apart: Flags, rows: int) -> Accuracy | None:
    """Over all `rows`, of which the flags are the labelled ones. None if all of those are apart.

    A row that is apart counts for itself alone. The others are a random sample of the rest.
    """
    if is_apart.all():
        return None
    rest = accuracy_of(int(is_right[~is_apart].sum()), int((~is_apart).sum()))
    known, share = int(is_right[is_apart].sum()) / rows, 1 - int(is_apart.sum()) / rows
    return Accuracy(*(known + share * each for each in (rest.mean, rest.low, rest.high)))


def were_picked(labelled: Sequence[str], disputed: Sequence[str], target_rows: int) -> Flags:
    """Which of the `labelled` rows were labelled for being disputed. Rows are given by their ids.

    `disputed` is the order in which `label` lists rows. Some start of it was used if far more of that
    start has labels than chance would give.
    """
    # Late, because it takes a second that reading a record has no use for.
    from scipy.stats import hypergeom

    hits, lengths = np.isin(disputed, labelled).cumsum(), np.arange(1, len(disputed) + 1)
    chances = hypergeom.sf(hits.clip(max=len(labelled)) - 1, target_rows, len(labelled), lengths)
    if not (chances < _BY_CHANCE).any():
        return np.zeros(len(labelled), bool)
    # Of equal chances, which are those too small to represent, the last.
    return np.isin(labelled, disputed[: len(chances) - chances[::-1].argmin()])
