"""A table's columns. They are cached as written, and each run scales them in its own way."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from uda_core.datasets.readers import Reader
from uda_core.datasets.tables.files import TABLE_SUFFIXES, table_name
from uda_core.datasets.tables.format import ColumnFormat
from uda_core.datasets.tables.reader import FeatureTable, read_rows
from uda_core.datasets.task import Task
from uda_core.errors import InputError
from uda_core.inputs.base import BATCH, Input
from uda_core.inputs.spec import BackboneChoice, InputSpec, Mode
from uda_core.models.backbones import Backbone


class TableInput(Input):
    kind = "table"
    cache_folder = "tables"
    cache_version = 3
    may_be_measurements = True
    plain_scaling = "source"

    preprocessing: ColumnFormat

    @classmethod
    def choose(cls, task: Task, wanted: BackboneChoice) -> InputSpec | None:
        return InputSpec(kind=cls.kind) if isinstance(task.source.reader, FeatureTable) else None

    @classmethod
    def create(cls, spec: InputSpec, columns: ColumnFormat | None) -> Self:
        if columns is None:
            raise InputError("the source's columns are missing; the sweep's own command writes them again")
        return cls(backbone=spec.backbone, preprocessing=columns)

    @property
    def mode(self) -> Mode:
        return "table"

    @property
    def row_bytes(self) -> int:
        return 4 * self.preprocessing.width

    def read(self, path: Path) -> Reader:
        if not table_name(path) or path.is_dir():
            raise InputError(f"this model takes a table ({', '.join(TABLE_SUFFIXES)}), not {path}")
        return read_rows(path, self.preprocessing.choices, self.preprocessing)

    def batches(self, reader: Reader, positions: Sequence[int]) -> Iterator[NDArray[Any]]:
        assert isinstance(reader, FeatureTable)
        for start in range(0, len(positions), BATCH):
            yield reader.values[positions[start : start + BATCH]]

    def width(self, frozen: Backbone | None) -> int:
        return frozen.width if frozen else self.preprocessing.width
