"""Generated feature tables, in every format that is read."""

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from scipy.io import savemat

NAMES = ("height", "mass é", "y", "age")
LABELS = np.arange(36) % 3


def features(domain):
    """Four columns on very different scales, of which the first three tell the class."""
    random = np.random.default_rng(list(domain.encode()))
    return ((3 * np.eye(4)[LABELS] + random.normal(0, 0.5, (36, 4))) * [1, 100, 0.1, 5] + 20).round(4)


def named_columns(domain, labels=LABELS):
    columns = dict(zip(NAMES, features(domain).T, strict=True))
    return columns if labels is None else columns | {"label": labels}


def csv_lines(columns, separator=",", header=True):
    rows = [list(columns)] * header + list(zip(*columns.values(), strict=True))
    return [separator.join(map(str, row)) for row in rows]


def write_table(path, columns, **options):
    """`columns` are the arrays of an .npz or .mat file, or the columns of any other."""
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".csv":
        path.write_text("\n".join(csv_lines(columns, **options)), encoding="utf-8")
    elif path.suffix == ".parquet":
        parquet.write_table(pa.table({name: list(cells) for name, cells in columns.items()}), path)
    elif path.suffix == ".mat":
        savemat(path, columns)
    else:
        np.savez(path, **columns)
    return path
