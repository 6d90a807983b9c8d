"""What a source table decides for every table of its task."""

import numpy as np
from numpy.typing import NDArray

from uda_core.settings import Strict

# A column that varies less than this, beside its size, holds rounding errors alone.
_LEAST_VARIATION = 1e-6


class ColumnChoices(Strict):
    """What the user said about the columns, with `--label` and `--drop`."""

    label: str | None = None
    drop: tuple[str, ...] = ()


NO_CHOICES = ColumnChoices()


class ColumnFormat(Strict):
    """A source table's features, and the statistics by which every table of the task is standardised."""

    names: tuple[str, ...]
    """Empty if columns are matched by their order."""
    mean: tuple[float, ...]
    scale: tuple[float, ...]
    ends_in_fractions: bool
    """If so, whole numbers at the end of a table without a header are a label."""
    choices: ColumnChoices = NO_CHOICES

    @property
    def width(self) -> int:
        return len(self.mean)

    def standardised(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray((rows - np.array(self.mean)) / np.array(self.scale), np.float32)


def column_statistics(rows: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    # Sorted, so that rounding does not depend on the order of the rows.
    ordered = np.sort(rows, axis=0)
    mean, deviation = ordered.mean(0, dtype=np.float64), ordered.std(0, dtype=np.float64)
    return mean, np.where(deviation > _LEAST_VARIATION * np.abs(mean), deviation, 1)
