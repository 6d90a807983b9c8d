"""Row names and labels, which turn stored predictions into accuracy. Training and search never see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

from sweeps.record.schema import rows_file
from sweeps.spaces.plan import Plan
from uda_core.errors import InputError
from uda_core.files import replacing

UNLABELLED, FOREIGN = -1, -2
Side = Literal["source", "target", "measured"]


def store_rows(
    folder: Path, fingerprint: str, rows: pa.Table, in_validation: Sequence[bool] | None = None
) -> None:
    """Row i of this file is row i of the arrays that runs store."""
    if in_validation is not None:
        rows = rows.append_column("validation", pa.array(in_validation))
    with replacing(rows_file(folder, fingerprint)) as scratch:
        parquet.write_table(rows, scratch)


def read_rows(folder: Path, fingerprint: str) -> pa.Table:
    path = rows_file(folder, fingerprint)
    try:
        return parquet.ParquetFile(path).read()
    except OSError, pa.ArrowInvalid:
        raise InputError(f"{path} is missing or damaged; running the sweep again rewrites it") from None


@dataclass(frozen=True)
class Labels:
    numbers: NDArray[np.int64]
    """Each row's place among the source's classes, UNLABELLED, or FOREIGN if the source lacks its class."""
    groups: NDArray[np.int64]
    """Numbers that tell foreign classes apart too."""


class Truth:
    def __init__(self, folder: Path, plan: Plan) -> None:
        self._folder = folder
        self._plan = plan
        self._read: dict[tuple[int, Side], Labels] = {}

    def labels(self, task: int, side: Side = "measured") -> Labels:
        """`measured` rows are the target's test split if it has one, and otherwise the target."""
        if (task, side) not in self._read:
            planned = self._plan.tasks[task]
            data = {"source": planned.source_data, "measured": planned.test_data}
            names = read_rows(self._folder, data.get(side) or planned.target_data)["label"].to_pylist()
            known = {None: UNLABELLED} | {name: number for number, name in enumerate(planned.classes)}
            group = {name: number for number, name in enumerate(dict.fromkeys(names))}
            numbers = np.array([known.get(name, FOREIGN) for name in names])
            self._read[task, side] = Labels(numbers, np.array([group[name] for name in names]))
        return self._read[task, side]

    def in_validation(self, task: int) -> NDArray[np.bool_]:
        """For each row of the task's source."""
        return np.asarray(read_rows(self._folder, self._plan.tasks[task].source_data)["validation"])

    def labelled_rows(self, task: int) -> int:
        """How many rows accuracy is measured on."""
        return int((self.labels(task).numbers != UNLABELLED).sum()) if self._plan.tasks[task].labelled else 0

    def partly_labelled(self, task: int) -> str:
        """Such as `30 of 795 rows`, if that is only some of them. Otherwise empty."""
        known = self.labelled_rows(task)
        rows = len(self.labels(task).numbers) if known else 0
        return f"{known:,} of {rows:,} rows" if known < rows else ""

    def accuracy(self, task: int, predictions: NDArray[Any]) -> float | None:
        """In percent, over the rows that have labels, by the dataset's own metric."""
        labels = self.labels(task)
        known = labels.numbers != UNLABELLED
        if not known.any():
            return None
        correct, groups = (predictions == labels.numbers)[known], labels.groups[known]
        if self._plan.metric == "class_mean":
            return 100 * float(np.mean([correct[groups == group].mean() for group in np.unique(groups)]))
        return 100 * float(correct.mean())
