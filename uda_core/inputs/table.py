"""A table's columns. They are cached as written, and each run scales them in its own way."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from uda_core.datasets.readers import Reader
from uda_core.datasets.tables.files import TABLE_SUFFIXES, as_chosen, from_arrow, table_name
from uda_core.datasets.tables.format import ColumnFormat
from uda_core.datasets.tables.memory import as_arrow
from uda_core.datasets.tables.reader import FeatureTable, read_rows, table_reader
from uda_core.datasets.task import Task
from uda_core.errors import InputError
from uda_core.inputs.base import BATCH, Input
from uda_core.inputs.spec import BackboneChoice, InputSpec, Mode
from uda_core.models.backbones import Backbone


class TableInput(Input):
    kind = "table"
    cache_folder = "tables"
    cache_version = 3
    tensor_name = "rows"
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

    def read(self, path: Path, *, with_labels: bool = False) -> Reader:
        if not table_name(path) or path.is_dir():
            raise InputError(f"this model takes a table ({', '.join(TABLE_SUFFIXES)}), not {path}")
        return read_rows(path, self.preprocessing.choices, self.preprocessing)

    def wrap(self, rows: Any) -> Reader:
        wanted = self.preprocessing
        table = from_arrow(Path("the input"), as_arrow(rows, "the input"))
        return table_reader(as_chosen(table, wanted.choices), wanted.choices, wanted)

    def example(self) -> Tensor:
        return torch.zeros(2, self.preprocessing.written_width, dtype=torch.float64)

    def from_tensor(self, rows: Tensor, frozen: nn.Module) -> Tensor:
        wanted, rows = self.preprocessing, rows.double()
        if rows.shape[1:] != (wanted.written_width,):
            raise InputError(f"the model takes (rows, {wanted.written_width}), not {tuple(rows.shape)}")
        if wanted.categories:
            # For each feature, its column, and the category that it stands for or else -1.
            features = [
                (column, place)
                for column, categories in enumerate(wanted.categories)
                for place in range(len(categories)) or [-1]
            ]
            columns, places = torch.tensor(features, device=rows.device).unbind(1)
            rows = rows.index_select(1, columns)
            rows = torch.where((places < 0) | rows.isnan(), rows, (rows == places).double())
        fill, offset = (
            torch.tensor(each, dtype=torch.float64, device=rows.device)
            for each in (wanted.fill or wanted.mean, wanted.offset or 0)
        )
        encoded: Tensor = frozen((torch.where(rows.isnan(), fill, rows) - offset).float())
        return encoded

    def tensor_manual(self) -> str:
        wanted = self.preprocessing
        order = (
            f"the columns {', '.join(map(repr, wanted.names))}" if wanted.names else "the source's columns"
        )
        codes = [
            f" {wanted.names[column] if wanted.names else column + 1!r} holds "
            + ", ".join(f"{place} for {name!r}" for place, name in enumerate(categories))
            + ", and -1 for any other (ignoring case, spaces, underscores and a final dot)."
            for column, categories in enumerate(wanted.categories)
            if categories
        ]
        return (
            f"float64 (rows, {wanted.written_width}): {order}, unscaled, with NaN for a gap.{''.join(codes)}"
        )

    def batches(self, reader: Reader, positions: Sequence[int]) -> Iterator[NDArray[Any]]:
        assert isinstance(reader, FeatureTable)
        for start in range(0, len(positions), BATCH):
            yield reader.values[positions[start : start + BATCH]]

    def width(self, frozen: Backbone | None) -> int:
        return frozen.width if frozen else self.preprocessing.width
