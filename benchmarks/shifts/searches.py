"""What a shipped search gains over the paper's setting, which it runs beside its candidates."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.shifts.summary import by_dataset, mean, print_table
from benchmarks.shifts.tasks import Shift
from sweeps import open_sweep
from sweeps.reports.published import AVERAGE

SEARCHES = ("emixnet_search", "dada_search")
FLAGS = {"samples": 12, "frozen": True}
_HARM = 3


def print_searches(shifts: Sequence[Shift], out: Path) -> None:
    for space in SEARCHES:
        done = [shift for shift in shifts if (out / shift.name / space / "outcome.json").exists()]
        if not done:
            continue
        tables = {shift: open_sweep(out / shift.name / space).arms.to_pylist() for shift in done}
        names = [row["arm"] for row in tables[done[0]]]
        rows = {
            name: {shift: tables[shift][at][f"{AVERAGE} mean"] for shift in done}
            for at, name in enumerate(names)
        }
        gains = np.array([rows["winner"][shift] - rows["paper's setting"][shift] for shift in done])
        print(
            f"{space}: {np.sum(gains < -_HARM)} of {len(done)} winners are over {_HARM} below the paper's\n"
        )
        means = [by_dataset(each) | {"mean": mean(each)} for each in rows.values()]
        print_table(
            ("Dataset", *rows), [(name, *(f"{each[name]:.1f}" for each in means)) for name in means[0]]
        )
