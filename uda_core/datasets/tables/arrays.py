"""NumPy's and MATLAB's files: one matrix of features, with whatever other arrays name or label its rows."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from uda_core.datasets.tables.columns import LABEL_NAMES, Column, Table, label_rank, names_an_id
from uda_core.datasets.tables.delimited import parse_numbers
from uda_core.datasets.tables.format import ColumnChoices
from uda_core.errors import InputError

_FEATURE_NAMES = ("features", "fts", "feas", "fea", "x", "data", "embeddings")
_ROLE = "|".join((*_FEATURE_NAMES, *LABEL_NAMES))


def domain_and_role(path: Path) -> tuple[str, str]:
    """An .npy file holds one array, so its name says which: `a.npy` and `a_labels.npy`, or `X_a.npy`."""
    for pattern in (rf"(?P<domain>.+)[_. -](?P<role>{_ROLE})", rf"(?P<role>{_ROLE})[_. -](?P<domain>.+)"):
        # A domain may well be called `target`.
        if (found := re.fullmatch(pattern, path.stem, re.IGNORECASE)) and found["role"] != "target":
            return found["domain"], found["role"]
    return path.stem, "features"


def array_files(path: Path) -> dict[str, Path]:
    """By their roles, the files that make up one table with `path`."""
    beside = sorted(path.parent.glob("*.npy")) if path.suffix == ".npy" else [path]
    named = ((*domain_and_role(each), each) for each in beside)
    return {role: each for domain, role, each in named if domain == domain_and_role(path)[0]}


def _stored_arrays(path: Path) -> dict[str, NDArray[Any]]:
    if path.suffix.lower() == ".npy":
        return {role: np.load(each, allow_pickle=False) for role, each in array_files(path).items()}
    if path.suffix.lower() == ".npz":
        with path.open("rb") as file:
            return dict(np.load(file, allow_pickle=False))
    from pymatreader import read_mat
    from scipy.sparse import issparse

    stored = ((name, each) for name, each in read_mat(str(path)).items() if not name.startswith("__"))
    return {name: each.toarray() if issparse(each) else np.asarray(each) for name, each in stored}


def read_arrays(path: Path, choices: ColumnChoices) -> Table:
    arrays = _stored_arrays(path)
    if arrays.keys() == {"arr_0", "arr_1"}:
        # numpy.savez(file, features, labels) names neither.
        arrays["label"] = arrays.pop("arr_1")
    labels = {name for name in arrays if label_rank(name) is not None or name == choices.label}
    numeric = [name for name in arrays if arrays[name].size and arrays[name].dtype.kind in "biuf"]
    found = [name for name in numeric if name.lower() in _FEATURE_NAMES] or [
        name
        for name in numeric
        if name not in labels and max(arrays[name].shape, default=1) < arrays[name].size
    ]
    if len(found) != 1:
        raise InputError(f"{path} holds {', '.join(arrays) or 'nothing'}; call its matrix of rows `features`")
    matrix = np.atleast_2d(arrays.pop(found[0]))
    arrays |= {name: arrays[name].argmax(1) for name in labels if _is_one_hot(arrays[name])}
    labels_columns = any(arrays[name].size == matrix.shape[1] for name in labels)
    if matrix.ndim == 2 and labels_columns and len(matrix) != matrix.shape[1]:
        # In MATLAB, samples are often columns.
        matrix = matrix.T
    columns = [Column("features", matrix.reshape(len(matrix), -1))]
    for name, array in arrays.items():
        if array.size == len(matrix) and (name in labels or names_an_id(name)):
            cells = pa.array(array.ravel().astype(str))
            columns.append(Column(name, parse_numbers(cells)[:, None], cells))
        elif name.lower() in ("label", "labels", "y"):
            raise InputError(
                f"{path} has {array.size:,} values in {name!r} for the {len(matrix):,} rows of {found[0]!r}"
            )
    return Table(path, columns, has_header=True)


def _is_one_hot(array: NDArray[Any]) -> bool:
    is_matrix = array.ndim == 2 and min(array.shape) > 1 and array.dtype.kind in "biuf"
    return is_matrix and bool(np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all())
