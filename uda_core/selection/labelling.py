"""Which target rows are worth labelling, and which runs a few labels point to.

Rows that the runs treat alike tend to share their class. So a label also counts for the rows that are like
its own, through a Gaussian process whose kernel is the share of the runs that give two rows one class.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

SAMPLED_ROWS = 2048
"""The target's first rows, a random sample. Picks come from these, and runs are compared on them."""
MOST_PICKS = 300
_MERIT_TEMPERATURE = 0.04
# What one more right label adds to the logarithm of a run's weight.
_EVIDENCE = 0.3
_ROUNDS = 6
Rows = NDArray[np.intp]
Labels = Mapping[int, int]
"""The class numbers of some of the target's rows."""


@dataclass(frozen=True)
class Kernel:
    power: float = 3
    """Higher keeps a label to closer rows."""
    noise: float = 0.3
    """Higher trusts each label less."""


class Votes:
    """Several runs' logits for one target, with the label-free merit of each."""

    def __init__(
        self,
        logits: Sequence[NDArray[np.floating]],
        merits: NDArray[np.float64],
        kernel: Kernel | None = None,
    ) -> None:
        self._logits, self.merits, self._kernel = logits, merits, kernel or Kernel()
        self.predictions = np.stack([each.argmax(1) for each in logits])
        self._sample = np.arange(min(SAMPLED_ROWS, self.predictions.shape[1]))
        # Every run has some say, since labels are most useful where merit has misled.
        self._say = (softmax(merits / _MERIT_TEMPERATURE) + 1 / len(merits)) / 2

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """For each sampled row, each class's share of the vote."""
        return self._tally(self._say, self._sample)

    @property
    def dispute(self) -> NDArray[np.float64]:
        """For each sampled row, the chance that two runs differ on it."""
        return np.asarray((1 - np.square(self.shares).sum(1)).clip(min=0))

    def worth_labelling(self, count: int) -> list[int]:
        """Each pick settles the most of what the earlier ones left in dispute, so any first few are good."""
        stakes = np.sqrt(self.dispute + 1e-6)
        covariance = self._likeness(self._sample, self._sample) * np.outer(stakes, stakes)
        noise = 0.1 * np.square(stakes).mean()
        with_total, variances = covariance @ stakes, covariance.diagonal() + noise
        picks: list[int] = []
        outline, is_copy = self._logits[0][self._sample, :8], np.zeros(len(stakes), bool)
        # A Cholesky factor, which grows by a row for each pick.
        factor = np.zeros((min(count, len(stakes)), len(stakes)))
        for row in factor:
            gains = np.square(with_total) / variances
            gains[is_copy], gains[picks] = -1, -2
            picks.append(pick := int(gains.argmax()))
            # Equal rows have equal logits, and a person would give them the same label.
            is_copy |= (abs(outline - outline[pick]) < 1e-4).all(1)
            deviation = np.sqrt(variances[pick])
            row[:] = (covariance[pick] - factor[:, pick] @ factor) / deviation
            with_total = with_total - row * with_total[pick] / deviation
            variances = (variances - np.square(row)).clip(min=noise)
        return picks

    def weights(self, labels: Labels, allowed: Sequence[int]) -> NDArray[np.float64]:
        """The mixture of the `allowed` runs that should be right most often. It grows by a run a round."""
        likely = self._likely_classes(labels)
        probabilities = {run: softmax(self._logits[run][self._sample], 1) for run in allowed}
        counts, total, mixtures = np.zeros(len(self._logits)), np.zeros_like(likely), []
        for _ in range(_ROUNDS):
            expected = {
                run: likely[self._sample, (total + each).argmax(1)].mean()
                for run, each in probabilities.items()
            }
            best = max(allowed, key=lambda run: (expected[run], self.merits[run]))
            counts[best] += 1
            total += probabilities[best]
            mixtures.append((expected[best], counts / counts.sum()))
        return np.asarray(max(mixtures, key=lambda each: each[0])[1])

    def expected_accuracy(self, predicted: Rows, confidences: NDArray[np.floating], labels: Labels) -> float:
        """The mean of `confidences`, corrected by how far they miss on the labelled rows."""
        rows, classes = _arrays(labels)
        misses = (predicted[rows] == classes) - confidences[rows]
        return float((confidences[self._sample] + self._spread(rows, misses)).clip(0, 1).mean())

    def _likely_classes(self, labels: Labels) -> NDArray[np.float64]:
        """For each sampled row, about the probability of each class."""
        rows, classes = _arrays(labels)
        right = (self.predictions[:, rows] == classes).sum(1)
        say = softmax(self.merits / _MERIT_TEMPERATURE + _EVIDENCE * right)
        known = classes[:, None] == np.arange(self._logits[0].shape[1])
        likely = self._tally(say, self._sample) + self._spread(rows, known - self._tally(say, rows))
        is_sampled = rows < len(likely)
        likely[rows[is_sampled]] = known[is_sampled]
        return likely

    def _spread(self, rows: Rows, surprises: NDArray[Any]) -> NDArray[np.float64]:
        """What the surprises at the labelled `rows` imply for each sampled row."""
        among = self._likeness(rows, rows) + self._kernel.noise * np.eye(len(rows))
        return np.asarray(self._likeness(self._sample, rows) @ np.linalg.solve(among, surprises))

    def _likeness(self, first: Rows, second: Rows) -> NDArray[np.float32]:
        shared = np.zeros((len(first), len(second)), np.float32)
        for say, classes in zip(self._say.astype(np.float32), self.predictions.astype(np.int16), strict=True):
            shared += say * (classes[first, None] == classes[second])
        return np.asarray(shared**self._kernel.power)

    def _tally(self, say: NDArray[np.float64], rows: Rows) -> NDArray[np.float64]:
        shares = np.zeros((len(rows), self._logits[0].shape[1]))
        for weight, classes in zip(say, self.predictions, strict=True):
            shares[np.arange(len(rows)), classes[rows]] += weight
        return shares


def _arrays(labels: Labels) -> tuple[Rows, Rows]:
    """The rows and their classes. More would cost time and tell little."""
    rows = sorted(labels)[:SAMPLED_ROWS]
    return np.array(rows), np.array([labels[row] for row in rows])
