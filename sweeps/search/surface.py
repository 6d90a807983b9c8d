"""A Gaussian process over a search's scores, which says what can be told apart and what cannot.

A score is the sum of three things: a level that all candidates share at that step and seed, a smooth
function of the settings that drifts as training goes on, and the run's own luck. How smooth the function
is, and how large the luck, are unknown, so many guesses are weighed by how well they explain the scores.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, solve_triangular
from scipy.special import softmax

from sweeps.spaces.definition import Axis, Point
from uda_core.settings import Value

Floats = NDArray[np.float64]
_GUESSES, _DRAWS = 200, 2000
_LENGTHS, _LUCK = (0.2, 4.0), (0.05, 2.0)
# How alike the function is at a run's start and at its end. Below 1, so that fast learners can be overtaken.
_PERSISTENCE = 0.9
# The variance of the shared level: large, since nothing is known of it.
_LEVEL = 100.0


class Scored(NamedTuple):
    """A candidate's score on one seed, when it had done this share of its steps."""

    point: Point
    seed: int
    share: float
    score: float


class Surface:
    def __init__(self, axes: Mapping[str, Axis], scored: Sequence[Scored]) -> None:
        self._axes, self._points = axes, [each.point for each in scored]
        self._shares = shares = np.array([each.share for each in scored])
        same_step, same_seed = shares[:, None] == shares, _same([each.seed for each in scored])
        same_run = same_seed & _same([repr(sorted(point.items())) for point in self._points])
        self._values = values = _closeness(np.array([each.score for each in scored]), same_step)
        self._freedom = max(1, len(scored) - len({(each.seed, each.share) for each in scored}))
        self._level, self._own = _LEVEL * (same_step & same_seed), same_run * (1 + same_step) / 2
        self._apart = self._distances(self._points, self._points)
        self._drift = _PERSISTENCE ** np.abs(shares[:, None] - shares)

        random = np.random.default_rng(0)
        self._lengths = _log_uniform(_LENGTHS, random.random((_GUESSES, len(axes))))
        self._luck = _log_uniform(_LUCK, random.random(_GUESSES))
        fits = np.empty(_GUESSES)
        for guess in range(_GUESSES):
            root = self._root(guess)
            misfit = values @ cho_solve((root, True), values) + 1e-12
            fits[guess] = -np.log(root.diagonal()).sum() - self._freedom / 2 * np.log(misfit)
        self._counts = random.multinomial(_DRAWS, softmax(fits))

    def draws(self, points: Sequence[Point]) -> Floats:
        """Plausible last scores of the points, a row for each draw, in units of one run's luck."""
        random, found = np.random.default_rng(0), []
        among, across = self._distances(points, points), self._distances(self._points, points)
        for guess in np.flatnonzero(self._counts).tolist():
            root, count = self._root(guess), self._counts[guess]
            link = self._likeness(across, guess) * _PERSISTENCE ** (1 - self._shares[:, None])
            link, values = (solve_triangular(root, each, lower=True) for each in (link, self._values))
            doubt = self._likeness(among, guess) - link.T @ link + 1e-8 * np.eye(len(points))
            scale = np.sqrt((values @ values + 1e-12) / random.chisquare(self._freedom, (count, 1)))
            noise = random.standard_normal((count, len(points))) @ np.linalg.cholesky(doubt).T
            found.append((values @ link / scale + noise) / self._luck[guess])
        return np.concatenate(found)

    def _root(self, guess: int) -> Floats:
        smooth = self._likeness(self._apart, guess) * self._drift
        covariance = smooth + self._luck[guess] ** 2 * self._own + self._level
        return np.asarray(np.linalg.cholesky(covariance + 1e-8 * np.eye(len(smooth))))

    def _likeness(self, apart: Floats, guess: int) -> Floats:
        """The Matérn 3/2 kernel."""
        distance = np.sqrt(3 * apart @ self._lengths[guess] ** -2)
        likeness: Floats = (1 + distance) * np.exp(-distance)
        return likeness

    def _distances(self, rows: Sequence[Point], columns: Sequence[Point]) -> Floats:
        """Squared, along each axis, whose ends are 1 apart."""
        found = []
        for name, axis in self._axes.items():
            left, right = (np.array([_place(axis, each[name]) for each in side]) for side in (rows, columns))
            gaps = left[:, None] - right
            found.append(gaps**2 if is_ordered(axis) else gaps != 0)
        return np.stack(found, axis=-1).astype(np.float64)


def _log_uniform(ends: tuple[float, float], uniform: Floats) -> Floats:
    return ends[0] * (ends[1] / ends[0]) ** uniform


def is_ordered(axis: Axis) -> bool:
    return not any(isinstance(choice, str | bool) for choice in axis.choices)


def choices_in_order(axis: Axis) -> list[Value]:
    return sorted(axis.choices) if is_ordered(axis) else list(axis.choices)


def _place(axis: Axis, value: Value) -> float:
    if axis.choices:
        order = choices_in_order(axis)
        return order.index(value) / max(1, len(order) - 1)
    low, here, high = (np.log(each) if axis.log else each for each in (axis.low, float(value), axis.high))
    return float((here - low) / (high - low))


def _same(values: Sequence[object]) -> NDArray[np.bool_]:
    column = np.array(values)
    same: NDArray[np.bool_] = column[:, None] == column
    return same


def _closeness(scores: Floats, same_step: NDArray[np.bool_]) -> Floats:
    """Minus the gap to the step's best score. Large gaps are shrunk, so that they hide no finer ones."""
    gaps = np.where(same_step, scores, -np.inf).max(axis=1) - scores
    usual = np.median(gaps[gaps > 0]) if gaps.any() else 1
    shrunk = np.arcsinh(gaps / usual)
    closeness: Floats = shrunk.mean() - shrunk
    return closeness
