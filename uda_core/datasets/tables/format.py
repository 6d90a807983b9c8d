"""What a source table decides for every table of its task."""

import numpy as np
from numpy.typing import NDArray

from uda_core.settings import Strict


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
