"""A table as a domain. Its rows are features, texts or images."""

import io
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from uda_core.datasets.images import ImageReader, open_image
from uda_core.datasets.names import class_name, folded
from uda_core.datasets.readers import Entry, Reader
from uda_core.datasets.tables.columns import Column, Table
from uda_core.datasets.tables.encoding import encode, encoding_remarks, fit_format
from uda_core.datasets.tables.files import read_table, table_name
from uda_core.datasets.tables.format import ColumnChoices, ColumnFormat
from uda_core.datasets.tables.roles import Roles, own_roles, roles_for
from uda_core.errors import InputError, counted, some_of, unknown
from uda_core.files import digest

_MOST_NAMES_SHOWN = 8


class TableReader(Reader):
    noun = "rows"
    how_to_label = "name its column of classes with --label, or put that column last if there is no header"

    def __init__(self, table: Table, choices: ColumnChoices, wanted: ColumnFormat | None = None) -> None:
        """`wanted` is the source's format, if this is a target or a table to be labelled."""
        self.title = table_name(table.path) or table.path.name
        self.table = table
        self._choices = choices
        self._wanted = wanted

    def matched_to(self, wanted: ColumnFormat) -> "TableReader":
        if wanted.names and not self.table.has_header:
            # The source's names may show that the first row was a header after all.
            return read_rows(self.table.path, self._choices, wanted)
        return table_reader(self.table, self._choices, wanted)

    @cached_property
    def roles(self) -> Roles:
        return roles_for(self.table, self._wanted) if self._wanted else own_roles(self.table)

    @property
    def _used(self) -> list[Column]:
        return self.roles.features

    @property
    def _named_columns(self) -> ColumnFormat:
        names = [column.name for column in self._used] if self.roles.by_name else []
        return ColumnFormat.parse({"names": names, "choices": self._choices})

    @abstractmethod
    def _describe_input(self) -> str: ...

    def remarks(self) -> list[str]:
        label = self.roles.label
        remarks = [self._describe_input(), f"labels in column {label.name!r}" if label else "no labels"]
        if self.roles.label_is_guessed and self.table.has_header:
            remarks[-1] += " (a guess; --label names another)"
        used = {*self._used, label}
        if left_out := [*(each.name for each in self.table.columns if each not in used), *self.table.dropped]:
            remarks.append(f"left out: {some_of([repr(name) for name in left_out])}")
        if self.roles.giveaways:
            remarks.append(f"these give the label away: {some_of(self.roles.giveaways)}")
        return remarks

    def signature(self) -> str:
        used = [column and column.name for column in (*self._used, self.roles.label, self.roles.ids)]
        return digest(self.table.stamp, self.noun, used, self._wanted and self._wanted.model_dump())

    def entries(self) -> Sequence[Entry]:
        blank: list[str | None] = [None] * len(self.table)
        names, labels = (column.texts if column else blank for column in (self.roles.ids, self.roles.label))
        return [
            Entry(name or str(row), label and class_name(label))
            for row, (name, label) in enumerate(zip(names, labels, strict=True), start=1)
        ]


class FeatureTable(TableReader):
    @cached_property
    def values(self) -> NDArray[np.float32]:
        """(rows, features)."""
        return encode(self.table.path, self._used, self.columns)

    @cached_property
    def columns(self) -> ColumnFormat:
        if self._wanted:
            return self._wanted
        if not self._used:
            why = (
                f", as {some_of(self.roles.giveaways)} would give the label away"
                if self.roles.giveaways
                else ""
            )
            raise InputError(f"{self.table.path} has no column of features{why}")
        if prose := [column.name for column in self._used if column.is_prose]:
            raise InputError(
                f"{self.table.path} has free text in {prose[0]!r} beside other features; "
                "--drop that column to train on the others, or the others to train on the text"
            )
        known = self._named_columns.model_copy(update={"ends_in_fractions": self._used[-1].has_fractions})
        return fit_format(self.table.path, self._used, known)

    def _describe_input(self) -> str:
        names = some_of([repr(each.name) for each in self._used], _MOST_NAMES_SHOWN)
        return counted(self.columns.width, "feature") + (f" ({names})" if self.roles.by_name else "")

    def remarks(self) -> list[str]:
        return [*super().remarks(), *encoding_remarks(self._used, self.columns)]

    def content(self, position: int) -> bytes:
        return bytes(self.values[position].tobytes())


class TextTable(TableReader):
    noun = "texts"

    @cached_property
    def columns(self) -> ColumnFormat:
        return self._wanted or self._named_columns.model_copy(update={"texts": len(self._used)})

    def _describe_input(self) -> str:
        return f"text in {' and '.join(repr(each.name) for each in self._used)}"

    def content(self, position: int) -> bytes:
        return "\n".join(column.texts[position] or "" for column in self._used).encode()


class ImageTable(TableReader, ImageReader):
    noun = "images"

    @property
    def _used(self) -> list[Column]:
        return []

    def _describe_input(self) -> str:
        return "in a column"

    def content(self, position: int) -> bytes:
        assert self.table.images
        return bytes(self.table.images[position].as_py() or b"")

    def image(self, position: int) -> Image.Image:
        return open_image(io.BytesIO(self.content(position)))


def read_rows(path: Path, choices: ColumnChoices, wanted: ColumnFormat | None = None) -> TableReader:
    return table_reader(read_table(path, choices, wanted.names if wanted else ()), choices, wanted)


def table_reader(table: Table, choices: ColumnChoices, wanted: ColumnFormat | None = None) -> TableReader:
    """The reader for what the source's rows are."""
    if not wanted:
        if table.images:
            return ImageTable(table, choices)
        reader = FeatureTable(table, choices)
        is_text = reader.roles.features and all(column.is_prose for column in reader.roles.features)
        return TextTable(table, choices) if is_text else reader
    is_bare_matrix = table.path.suffix == ".mat" and len(table.columns) == 1
    if is_bare_matrix and len(table) == wanted.width and table.columns[0].width != wanted.width:
        # Its samples are columns, with no labels to show it.
        table = replace(table, columns=[Column("features", table.columns[0].numbers.T)])
    return (TextTable if wanted.texts else FeatureTable)(table, choices, wanted)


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


def possible_sources(tables: Sequence[TableReader]) -> list[TableReader]:
    """The labelled tables. A label that was only guessed is dropped if the other tables contradict it."""
    labelled = [table for table in tables if table.roles.label]
    named = [table for table in labelled if not table.roles.label_is_guessed]
    features = {column.name for table in tables for column in table.roles.features}

    def is_doubtful(table: TableReader) -> bool:
        if table.table.has_header:
            return bool(named) or (table.roles.label is not None and table.roles.label.name in features)
        # Its last column is then the last feature of the wider table.
        return any(other.roles.width == table.roles.width + 1 for other in labelled)

    return [table for table in labelled if table in named or not is_doubtful(table)]
