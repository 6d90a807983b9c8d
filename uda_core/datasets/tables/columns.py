"""A table as its file has it, and what a column's name and values say about it."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from uda_core.datasets.names import without_missing, words
from uda_core.errors import InputError

MOST_FEATURES = 50_000
# Best first, for a table that has several.
LABEL_NAMES = ("label", "labels", "class", "classes", "target", "targets", "gnd", "category", "y")
_LABEL_QUALIFIERS = {"true", "gt", "id", "idx", "index", "name", "names", "number", "code", "encoded"}
_ID_NAMES = {"index", "name", "names", "row", "image", "images", "img", "key", "domain", "split", "fold"}
_ID_ENDINGS = {"id", "ids", "idx", "uuid", "path", "paths", "filepath", "file", "files", "filename", "url"}
# Fewer rows than this may count upwards by chance.
_FEWEST_COUNTED_ROWS = 8
MOST_CATEGORIES = 100
_PATH = re.compile(r"\S*[/\\].*\.\w{3,4}")
# Two words in a row, or a few characters of a script that has no spaces.
_PHRASE = re.compile(r"[^\W\d]\W{0,3}\s\W{0,3}[^\W\d]|[\u0e00-\u0e7f\u3040-\u9fff]{5}")


def label_rank(name: str) -> int | None:
    """0 for `label`, more for less usual names such as `class_id`, and None if it names no label."""
    kept = [word for word in words(name) if word not in _LABEL_QUALIFIERS]
    if not kept or not set(kept) <= set(LABEL_NAMES):
        return None
    return 2 * LABEL_NAMES.index(kept[0]) + (len(words(name)) > 1)


def names_an_id(name: str) -> bool:
    # What pandas calls an index that it saves.
    if not name or re.fullmatch(r"Unnamed: \d+|__index_level_\d+__|level_\d+", name):
        return True
    parts = words(name)
    return bool(parts) and (parts[-1] in _ID_ENDINGS or set(parts) <= _ID_NAMES | _ID_ENDINGS)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    numbers: NDArray[np.floating]
    """(rows, width), with NaN where a cell is empty or text. Only a column of vectors is wider than 1."""
    cells: pa.Array | None = None
    """As they were written. None for vectors."""

    @property
    def width(self) -> int:
        return int(self.numbers.shape[1])

    @cached_property
    def texts(self) -> list[str | None]:
        cells = self.cells.to_pylist() if self.cells else [None] * len(self.numbers)
        return without_missing(None if cell is None else str(cell).strip() for cell in cells)

    @cached_property
    def is_word(self) -> NDArray[np.bool_]:
        """For each row, whether its cell is filled with something other than a number."""
        unread = np.isnan(self.numbers[:, 0])
        return np.asarray(unread & [text is not None for text in self.texts] if unread.any() else unread)

    @property
    def is_text(self) -> bool:
        """Whether most of its filled cells are not numbers. A typo or two is not enough."""
        return bool(self.is_word.sum() > (~np.isnan(self.numbers[:, 0])).sum())

    @property
    def is_empty(self) -> bool:
        return bool(np.isnan(self.numbers).all() and not self.is_word.any())

    @property
    def has_few_values(self) -> bool:
        return len({*self.texts} - {None}) <= min(MOST_CATEGORIES, len(self.texts) / 2)

    @cached_property
    def is_prose(self) -> bool:
        if not self.is_text or self.has_few_values:
            return False
        phrases = [text for text in self.texts if text and _PHRASE.search(text) and not _PATH.fullmatch(text)]
        return 2 * len(phrases) > len(self.texts)

    @property
    def has_fractions(self) -> bool:
        return bool((self.numbers[np.isfinite(self.numbers)] % 1).any())

    @property
    def is_distinct(self) -> bool:
        return self.width == 1 and len(set(self.texts)) == len(self.texts)

    @property
    def could_be_classes(self) -> bool:
        if self.width > 1 or (self.has_fractions and not self.is_text):
            return False
        labels = [text for text in self.texts if text]
        return 2 <= len(set(labels)) < len(labels)

    @property
    def could_be_serial(self) -> bool:
        enough = len(self.numbers) >= _FEWEST_COUNTED_ROWS
        return (
            enough and np.isfinite(self.numbers).all().item() and not self.has_fractions and self.is_distinct
        )

    @property
    def counts_rows(self) -> bool:
        return self.could_be_serial and bool(np.ptp(self.numbers) == len(self.numbers) - 1)


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[Column]
    has_header: bool
    images: pa.ChunkedArray | None = None
    """Encoded pictures, from a column that is not among `columns`."""
    stamp: object = None
    """Of its files as they were read."""
    label: Column | None = None
    """The column that the user named as the label."""
    may_guess_label: bool = True
    """False once the user has named one, even if this table lacks it."""
    dropped: tuple[str, ...] = ()
    """The names of columns that the user left out. They are not among `columns`."""

    def __len__(self) -> int:
        return len(self.columns[0].numbers if self.columns else self.images or ())


def check_width(path: Path, width: int) -> None:
    if width > MOST_FEATURES:
        raise InputError(f"{path} has {width:,} columns; the limit is {MOST_FEATURES:,}")
