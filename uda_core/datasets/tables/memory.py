"""Arrays, data frames and lists of texts as Arrow tables, which are then read as a Parquet file is."""

from typing import Any

import numpy as np
import pyarrow as pa

from uda_core.errors import InputError, one_line


def as_arrow(rows: Any, title: str) -> pa.Table:
    """`title` is what errors call it."""
    try:
        return _as_arrow(rows)
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise InputError(f"{title} cannot be read as a table: {one_line(error)}") from None


def _as_arrow(rows: Any) -> pa.Table:
    import pandas
    from scipy.sparse import issparse

    if not isinstance(rows, pandas.DataFrame | pandas.Series) and hasattr(rows, "__arrow_c_stream__"):
        return pa.table(rows)
    if not isinstance(rows, pandas.DataFrame):
        is_text = isinstance(rows, list) and any(isinstance(each, str) for each in rows)
        array = rows.toarray() if issparse(rows) else np.asarray(rows, object if is_text else None)
        if array.ndim == 1 and len(array) and isinstance(array[0], np.ndarray | list):
            array = np.stack(list(array))
        if array.ndim == 1 and array.dtype.kind in "OUT":
            return pa.table({"text": pa.array(array, pa.large_string(), from_pandas=True)})
        if array.ndim != 2:
            raise ValueError(f"it should have the shape (rows, features) or be texts, and has {array.shape}")
        if array.dtype.kind in "biuf":
            values = array.ravel().astype(np.result_type(array.dtype, np.float32))
            return pa.table({"features": pa.FixedSizeListArray.from_arrays(values, array.shape[1])})
        rows = pandas.DataFrame(array)
    # A column of objects may mix numbers and words. As text, it is read as a CSV's would be.
    columns = [each.astype("string") if _may_be_mixed(each) else each for _, each in rows.items()]
    return pa.table([pa.array(each, from_pandas=True) for each in columns], names=[*map(str, rows.columns)])


def _may_be_mixed(column: Any) -> bool:
    """Objects, unless they are vectors, as pandas holds a Parquet file's embeddings."""
    return column.dtype == object and not any(isinstance(cell, np.ndarray | list) for cell in column)


def label_texts(labels: Any) -> list[str | None]:
    import pandas

    array = np.asarray(labels, object)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise InputError(f"the labels should be one for each row, and have the shape {array.shape}")
    return [None if pandas.isna(each) else str(each) for each in array.ravel()]
