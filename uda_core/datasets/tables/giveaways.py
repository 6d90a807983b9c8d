"""Finding columns that show the label. They would bring the target's labels into training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uda_core.datasets.names import words
from uda_core.datasets.tables.columns import MOST_CATEGORIES, Column

# With fewer, a column may match the classes by chance.
_FEWEST_ROWS_A_VALUE = 4
_NEARLY = 0.1


def giveaways(features: Sequence[Column], label: Column) -> tuple[list[str], list[Column]]:
    """The names of all such columns, and those among them that are surely copies of the label.

    A copy has one value in each class; or nearly, if it is named after the label. Any other may be an
    honest feature that is very good.
    """
    _, firsts, classes = np.unique(list(map(str, label.texts)), return_index=True, return_inverse=True)
    names: list[str] = []
    copies: list[Column] = []
    for column in features if len(classes) >= _FEWEST_ROWS_A_VALUE * len(firsts) else ():
        if column.width > 1:
            values = column.numbers
            follows = (values == values[firsts[classes]]).all(0) & (values != values[0]).any(0)
            names += [f"{column.name!r}[{place}]" for place in np.flatnonzero(follows)]
        elif (counts := _counts(column, classes)) is not None:
            unexplained = _unexplained(counts)
            if min(unexplained, _unexplained(counts.T)) <= _NEARLY:
                names.append(repr(column.name))
            is_namesake = bool({*words(label.name)} & {*words(column.name)})
            if unexplained <= (_NEARLY if is_namesake else 0):
                copies.append(column)
    return names, copies


def _counts(column: Column, classes: NDArray[np.intp]) -> NDArray[np.intp] | None:
    """For each value and class, the rows that have both. None unless a few values fill most of the rows."""
    filled = column.is_word if column.is_text else np.isfinite(column.numbers[:, 0])
    cells: NDArray[Any] = np.array(column.texts, str) if column.is_text else column.numbers[:, 0]
    values, codes = np.unique(cells[filled], return_inverse=True)
    most = min(max(MOST_CATEGORIES, int(classes.max()) + 1), len(codes) / _FEWEST_ROWS_A_VALUE)
    if not 1 < len(values) <= most or 2 * len(codes) < len(classes):
        return None
    counts = np.zeros((len(values), classes.max() + 1), np.intp)
    np.add.at(counts, (codes, classes[filled]), 1)
    return counts


def _unexplained(counts: NDArray[np.intp]) -> float:
    """The errors in guessing a cell's row from its column, as a share of those made without knowing it."""
    blind = counts.sum() - counts.sum(1).max()
    return float((counts.sum() - counts.max(0).sum()) / blind) if blind else 1
