"""Whether an arm really differs from the reference, given the noise between seeds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Difference:
    mean: float
    margin: float | None
    """Half the interval's width. None with one seed, which says nothing about noise."""

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.margin is None else (self.mean - self.margin, self.mean + self.margin)

    @property
    def sign(self) -> int:
        """+1 or -1 if the interval leaves zero out, otherwise 0."""
        return int(np.sign(self.mean)) if self.margin is not None and abs(self.mean) > self.margin else 0


def paired_difference(
    arm: NDArray[np.float64], reference: NDArray[np.float64], comparisons: int, resolution: ArrayLike = 0
) -> Difference:
    """The mean over tasks of arm - reference, from two (tasks, seeds) arrays.

    Runs are paired by task and seed. The variance between seeds is pooled over the tasks, which are fixed,
    so the interval covers new seeds and not new tasks. It is Bonferroni-corrected: all of a table's
    `comparisons` hold together with 95% confidence. `resolution` is each task's smallest possible step.
    """
    differences = arm - reference
    seeds = differences.shape[1]
    if seeds < 2:
        return Difference(float(differences.mean()), None)
    # Accuracy moves a row at a time, so seeds often tie. That is rounding, not the absence of noise.
    variances = np.maximum(differences.var(axis=1, ddof=1), np.square(np.asarray(resolution, float)) / 6)
    quantile = stdtrit(_degrees_of_freedom(variances, seeds), 1 - (1 - CONFIDENCE) / (2 * comparisons))
    margin = quantile * np.sqrt(variances.mean() / differences.size)
    return Difference(float(differences.mean()), float(margin))


def _degrees_of_freedom(variances: NDArray[np.float64], seeds: int) -> float:
    """Satterthwaite's. A task that every seed solves alike, as W->D, tells nothing about noise."""
    spread = float(np.square(variances).sum())
    return (seeds - 1) * (float(variances.sum()) ** 2 / spread if spread else 1)
