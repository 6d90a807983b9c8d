"""`predict`."""

import logging
import sys
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from sweeps.terminal.console import console
from uda_core.datasets.label_files import refuse_to_replace_labels
from uda_core.errors import InputError, counted
from uda_core.export.card import ORACLE_WARNING
from uda_core.export.model import Model
from uda_core.files import replacing, write_whole
from uda_core.spreadsheets import csv_text
from uda_core.training.process import speed_up_process


def write_predictions(
    folder: Path, inputs: Path, out: Path | None, *, probabilities: bool, trust_code: bool
) -> None:
    """Without `out`, standard output gets CSV and nothing else."""
    if out is None:
        logging.getLogger("uda_core").setLevel(logging.ERROR)
    elif out.suffix.lower() not in (".csv", ".parquet") or out.is_dir():
        raise InputError(f"--out should name a .csv or .parquet file, not {out}")
    elif out.resolve() == inputs.resolve():
        raise InputError(f"--out would overwrite the input, {inputs}")
    else:
        refuse_to_replace_labels(out)
    speed_up_process()
    model = Model(folder, trust_code=trust_code)
    if model.card.origin.oracle:
        print(f"note: {ORACLE_WARNING}", file=sys.stderr)
    predictions = model.predict(inputs, probabilities=probabilities)
    if out is None:
        sys.stdout.write(_as_csv(predictions).replace("\r\n", "\n"))
        return
    if out.suffix.lower() == ".csv":
        write_whole(out, _as_csv(predictions))
    else:
        with replacing(out) as scratch:
            parquet.write_table(predictions, scratch)
    console.print(f"{counted(len(predictions), 'prediction')} in {out}")
    if unfamiliar := predictions["unfamiliar"].to_pylist().count(True):
        console.print(f"Marked as unfamiliar, for being least like the source: {unfamiliar:,}")


def _as_csv(predictions: pa.Table) -> str:
    cells = zip(*(column.to_pylist() for column in predictions.columns), strict=True)
    rows = ([round(cell, 6) if isinstance(cell, float) else cell for cell in row] for row in cells)
    return csv_text([predictions.column_names, *rows])
