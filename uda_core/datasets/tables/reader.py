"""A feature table as a domain."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from uda_core.datasets.names import class_name, folded
from uda_core.datasets.readers import Entry, Reader, file_stamp
from uda_core.datasets.tables.columns import Column, Table
from uda_core.datasets.tables.fences import fences
from uda_core.datasets.tables.files import read_table
from uda_core.datasets.tables.format import ColumnChoices, ColumnFormat, column_statistics
from uda_core.datasets.tables.roles import Roles, own_roles, roles_for
from uda_core.errors import InputError, counted, some_of, unknown
from uda_core.files import digest

_MOST_NAMES_SHOWN = 8
_LARGEST_VALUE = 1e30


class TableReader(Reader):
    noun = "rows"
    how_to_label = "name its column of classes with --label, or put that column last if there is no header"

    def __init__(self, table: Table, choices: ColumnChoices, wanted: ColumnFormat | None = None) -> None:
        """`wanted` is the source's format, if this is a target or a table to be labelled."""
        self.title = table.path.stem
        self.table = table
        self._choices = choices
        self._wanted = wanted

    @classmethod
    def read(cls, path: Path, choices: ColumnChoices, wanted: ColumnFormat | None = None) -> Self:
        return cls(read_table(path, choices, wanted.names if wanted else ()), choices, wanted)

    def matched_to(self, wanted: ColumnFormat) -> "TableReader":
        if wanted.names and not self.table.has_header:
            # The source's names may show that the first row was a header after all.
            return TableReader.read(self.table.path, self._choices, wanted)
        return TableReader(self.table, self._choices, wanted)

    @cached_property
    def roles(self) -> Roles:
        return roles_for(self.table, self._wanted) if self._wanted else own_roles(self.table)

    @cached_property
    def values(self) -> NDArray[np.float32]:
        """(rows, features), as written."""
        features = self.roles.features
        if not features:
            raise InputError(f"{self.table.path} has no column of features")
        if faults := [fault for column in features if (fault := _fault(column))]:
            raise InputError(f"{self.table.path}: features must be numbers, but {some_of(faults)}")
        # Adding zero turns -0.0, which has other bytes, into 0.0.
        return np.hstack([column.numbers for column in features], dtype=np.float32) + np.float32(0)

    @cached_property
    def columns(self) -> ColumnFormat:
        """This table's features and their statistics, by which its targets are read too."""
        # Sorted, so that rounding does not depend on the order of the rows.
        mean, scale = column_statistics(np.sort(self.values, axis=0))
        return ColumnFormat(
            names=tuple(column.name for column in self.roles.features) if self.roles.by_name else (),
            mean=mean.tolist(),
            scale=scale.tolist(),
            ends_in_fractions=self.roles.features[-1].has_fractions,
            choices=self._choices,
        )

    def remarks(self) -> list[str]:
        roles, features = self.roles, counted(self.roles.width, "feature")
        if roles.by_name:
            features += f" ({some_of([repr(each.name) for each in roles.features], _MOST_NAMES_SHOWN)})"
        remarks = [features, f"labels in column {roles.label.name!r}" if roles.label else "no labels"]
        used = {*roles.features, roles.label}
        if left_out := [*(each.name for each in self.table.columns if each not in used), *self.table.dropped]:
            remarks.append(f"left out: {some_of([repr(name) for name in left_out])}")
        if wild := self._wild_cells():
            remarks.append(f"wild, so held within the column's range: {some_of(wild)}")
        return remarks

    def _wild_cells(self) -> list[str]:
        """The first of each column. Columns of vectors are left out, as learned features have long tails."""
        features, values = self.roles.features, self.values
        if len(features) < self.roles.width:
            return []
        low, high = fences(values)
        is_wild = (values < low) | (values > high)
        firsts = ((column, is_wild[:, column].argmax()) for column in np.flatnonzero(is_wild.any(0)))
        return [f"{values[row, at]:g} in column {features[at].name!r}, row {row + 1:,}" for at, row in firsts]

    def signature(self) -> str:
        used = (*self.roles.features, self.roles.label, self.roles.ids)
        return digest(file_stamp(self.table.path), [column and column.name for column in used])

    def entries(self) -> Sequence[Entry]:
        blank: list[str | None] = [None] * len(self.table)
        names, labels = (column.texts if column else blank for column in (self.roles.ids, self.roles.label))
        return [
            Entry(name or str(row), label and class_name(label))
            for row, (name, label) in enumerate(zip(names, labels, strict=True), start=1)
        ]

    def content(self, position: int) -> bytes:
        return bytes(self.values[position].tobytes())


def check_choices(choices: ColumnChoices, readers: Sequence[Reader]) -> None:
    """Refuse a --label or --drop that would do nothing."""
    named = [name for name in (choices.label, *choices.drop) if name is not None]
    tables = [reader.table for reader in readers if isinstance(reader, TableReader)]
    if not tables:
        raise InputError("--label and --drop are only for tables")
    if bare := [table.path for table in tables if not table.has_header]:
        raise InputError(f"--label and --drop go by the columns' names, and {bare[0]} has no header")
    present = [name for table in tables for name in (*(each.name for each in table.columns), *table.dropped)]
    if absent := [name for name in named if folded(name) not in map(folded, present)]:
        raise unknown("column", absent[0], present)


def _fault(column: Column) -> str | None:
    bad = np.flatnonzero(~(np.abs(column.numbers) < _LARGEST_VALUE).all(1))
    if not len(bad):
        return None
    text = column.texts[bad[0]]
    what = f"holds {text!r:.30}" if text else "has a missing value"
    return f"column {column.name!r} {what} in row {bad[0] + 1:,}"


def possible_sources(tables: Sequence[TableReader]) -> list[TableReader]:
    """The labelled tables. A label that was only guessed is dropped if the other tables contradict it."""
    labelled = [table for table in tables if table.roles.label]
    named = [table for table in labelled if not table.roles.label_is_guessed]

    def is_doubtful(table: TableReader) -> bool:
        if table.table.has_header:
            return bool(named)
        # Its last column is then the last feature of the wider table.
        return any(other.roles.width == table.roles.width + 1 for other in labelled)

    return [table for table in labelled if table in named or not is_doubtful(table)]
