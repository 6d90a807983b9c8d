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
    """A source table's features, by which every table of the task is read."""

    names: tuple[str, ...]
    """Empty if columns are matched by their order."""
    mean: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    """Of the source's columns. Runs of record format 1 stored no scaler, and are exported with these."""
    ends_in_fractions: bool = False
    """If so, whole numbers at the end of a table without a header are a label."""
    choices: ColumnChoices = NO_CHOICES
    categories: tuple[tuple[str, ...], ...] = ()
    """If any column has them, those of each. Every category becomes a feature that is 0 or 1."""
    fill: tuple[float, ...] = ()
    """What stands for a feature's missing values."""
    offset: tuple[float, ...] = ()
    """If any feature is too large for float32 to tell its values apart, what each loses before rounding."""
    texts: int = 0
    """How many columns of text there are. A table that has any has no other features."""

    @property
    def width(self) -> int:
        return len(self.mean)

    @property
    def written_width(self) -> int:
        """In the file, where categories share a column."""
        return self.texts or self.width - sum(len(each) - 1 for each in self.categories if each)


def column_statistics(
    rows: NDArray[np.floating], weights: NDArray[np.floating] | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each column's mean, and its standard deviation or else 1."""
    mean = np.average(rows.astype(np.float64), axis=0, weights=weights)
    deviation = np.sqrt(np.average(np.square(rows - mean), axis=0, weights=weights))
    return mean, np.where(deviation > _LEAST_VARIATION * np.abs(mean), deviation, 1)
