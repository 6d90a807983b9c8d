"""From a table's cells to numbers. The source decides how, for every table of its task."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uda_core.datasets.names import folded
from uda_core.datasets.tables.columns import MOST_CATEGORIES, Column
from uda_core.datasets.tables.fences import fences
from uda_core.datasets.tables.format import ColumnFormat, column_statistics
from uda_core.errors import InputError, some_of

Categories = Sequence[tuple[str, ...]]
_LARGEST_VALUE = 1e30
_TRUTHS = {"false": 0.0, "true": 1.0}
# With a currency, a percent sign or thousands marks.
_MARKED_NUMBER = r"\W{0,3}\d[\d.,' ]*\W?"
# Of a column's deviation.
_MOST_ROUNDING = 0.01


def fit_format(path: Path, features: Sequence[Column], known: ColumnFormat) -> ColumnFormat:
    """`known` with the source's categories and statistics."""
    categories = [_categories(column) for column in features]
    # Sorted, so that rounding does not depend on the order of the rows. Missing values come last.
    ordered = np.sort(_numbers(path, features, categories), axis=0)
    middles = np.take_along_axis(ordered, (np.isfinite(ordered).sum(0)[None] - 1) // 2, axis=0)[0]
    fill = np.nan_to_num(middles).astype(np.float64)
    ordered = np.where(np.isnan(ordered), fill.astype(ordered.dtype), ordered)
    rounding = abs(ordered - ordered.astype(np.float32)).max(0)
    offset = np.where((rounding > _MOST_ROUNDING * ordered.std(0)) & (ordered[0] < ordered[-1]), fill, 0)
    mean, scale = column_statistics((ordered - offset.astype(ordered.dtype)).astype(np.float32))
    found = {"mean": mean.tolist(), "scale": scale.tolist(), "fill": fill.tolist()}
    rare = {
        "categories": categories if any(categories) else (),
        "offset": offset.tolist() if offset.any() else (),
    }
    return ColumnFormat.parse(dict(known) | found | rare)


def encode(path: Path, features: Sequence[Column], wanted: ColumnFormat) -> NDArray[np.float32]:
    numbers = _numbers(path, features, wanted.categories)
    missing = np.isnan(numbers)
    if numbers.shape[1] > 1 and (blank := np.flatnonzero(missing.all(1))).size:
        raise InputError(f"{path}: row {blank[0] + 1:,} has no value in any feature; delete it")
    np.copyto(numbers, wanted.fill or wanted.mean, where=missing)
    # Adding zero turns -0.0, which has other bytes, into 0.0.
    return (numbers - wanted.offset if wanted.offset else numbers).astype(np.float32) + np.float32(0)


def encoding_remarks(features: Sequence[Column], wanted: ColumnFormat) -> Iterator[str]:
    encoded, unknown, gaps, wild = [], [], [], []
    for column, categories in zip_longest(features, wanted.categories, fillvalue=()):
        assert isinstance(column, Column) and isinstance(categories, tuple)
        if categories:
            encoded.append(f"{column.name!r} ({len(categories)})")
            new = {_category(text): text for text in column.texts if text}
            unknown += [f"{new[key]!r} in {column.name!r}" for key in sorted(new.keys() - {*categories})]
        if count := np.isnan(column.numbers).sum() - column.is_word.sum():
            gaps.append(f"{count:,} in {column.name!r}")
        # Columns of vectors are passed over, as learned features have long tails.
        if column.width == 1 and not column.is_text and not column.is_empty:
            values = column.numbers
            low, high = fences(values[~np.isnan(values[:, 0])])
            rows = np.flatnonzero((values < low) | (values > high))[:1]
            wild += [f"{values[row, 0]:g} in column {column.name!r}, row {row + 1:,}" for row in rows]
    remarks = {
        "a feature for each category of": encoded,
        "categories that the source lacks count as none": unknown,
        "missing, so given the source's middle value": gaps,
        "wild, so held within the column's range": wild,
    }
    return (f"{what}: {some_of(found)}" for what, found in remarks.items() if found)


def _category(text: str) -> str:
    """`Red`, `red.` and `red` in full-width letters are one."""
    return folded(unicodedata.normalize("NFKC", text).removesuffix(".") or text)


def _categories(column: Column) -> tuple[str, ...]:
    found = {_category(text) for text in set(column.texts) if text} if column.is_text else set()
    is_numeric = found <= _TRUTHS.keys() or all(re.fullmatch(_MARKED_NUMBER, each) for each in found)
    return () if is_numeric or not column.has_few_values else tuple(sorted(found))


def _numbers(path: Path, features: Sequence[Column], categories: Categories) -> NDArray[np.floating]:
    """(rows, features), with NaN where a cell is missing."""
    blocks, faults = [], []
    for place, column in enumerate(features):
        block = column.numbers
        if categories and categories[place]:
            keys = np.array([_category(text) if text else "" for text in column.texts])[:, None]
            block = np.where(keys == "", np.nan, keys == np.array(categories[place]))
        elif column.is_word.any():
            # Any other word becomes infinite, and is refused as that is.
            truths = np.array([_TRUTHS.get((text or "").lower(), np.inf) for text in column.texts])
            block = np.where(column.is_word, truths, block[:, 0])[:, None]
        if (bad := np.flatnonzero((abs(block) > np.float64(_LARGEST_VALUE)).any(1))).size:
            cell = column.texts[bad[0]] or "inf"
            faults.append(f"column {column.name!r} holds {cell!r:.30} in row {bad[0] + 1:,}")
        blocks.append(block)
    if faults:
        raise InputError(
            f"{path}: {some_of(faults)}; a feature is a number or one of up to {MOST_CATEGORIES} repeated "
            "words, so mend the cells or --drop the column"
        )
    return np.hstack(blocks, dtype=np.result_type(np.float32, *{each.dtype for each in blocks}))
