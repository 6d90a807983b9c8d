"""What a shipped search gains over the paper's setting, which it runs beside its candidates."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.shifts.means import by_answer, harms, print_datasets
from benchmarks.shifts.parts import Sweep
from sweeps import open_sweep
from sweeps.reports.published import AVERAGE

HARM = 3


def print_search(sweeps: Sequence[Sweep], out: Path) -> None:
    tables = {each.shift: open_sweep(each.folder(out)).arms.to_pylist() for each in sweeps}
    figures = {
        shift: {(row["arm"],): row[f"{AVERAGE} mean"] for row in rows} for shift, rows in tables.items()
    }
    columns = {name: each[()] for name, each in by_answer(figures).items()}
    count, worst = harms(columns["winner"], columns["paper's setting"], HARM)
    print(f"{sweeps[0].space}: {count} winners are over {HARM} below the paper's setting; at worst {worst}\n")
    print_datasets(columns)
