"""Sweeps from a script or a notebook."""

import shlex
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pyarrow import parquet

from sweeps.child import run_in_child
from sweeps.events import Observer
from sweeps.record.store import Record
from sweeps.reports.comparison import Comparison
from sweeps.reports.numbers import arm_numbers
from sweeps.reports.results import Results
from sweeps.request import SPACE_FLAGS, Request
from uda_core.errors import InputError, unknown

_REPEATABLE = ("add_method", "drop", "set")
_FLAGS = (
    *(*SPACE_FLAGS, "fine_tune", "add_method", "set", "data_root", "accept_code_change"),
    *("max_concurrent", "trials_per_gpu", "address", "wandb"),
)


def run_sweep(
    space: str | PathLike[str], out: str | PathLike[str], *, on_event: Observer | None = None, **flags: object
) -> pa.Table:
    """Run or resume a sweep, as `uda-sweep run` does, and return a row for each run.

    `flags` are the command's, such as `samples=8`, `frozen=True`, `set={"lr": 0.01}` or
    `add_method=["mine.py"]`. It prints as it goes, and gives `on_event` each of `sweeps.events`.
    Bad input raises InputError, and a full disk OSError. Runs that failed show in the column `status`.
    """
    if "dry_run" in flags:
        raise InputError("a dry run has no results to return; use the command for it")
    if strange := [name for name in flags if name not in _FLAGS]:
        raise unknown("flag", strange[0], _FLAGS)
    given = {name: _as_typed(name, value) for name, value in flags.items() if value is not None}
    if given.pop("fine_tune", False):
        given["frozen"] = False
    given = {"space": str(Path(space)), "out": str(Path(out)), **given}
    request = Request.from_flags(given, shlex.join(["uda-sweep", "run", *_words(given)]))
    run_in_child(request, on_event)
    return parquet.read_table(Path(out).expanduser() / "results.parquet")


class SweepTables(NamedTuple):
    results: pa.Table
    """A row for each run, as in `results.parquet`."""
    history: pa.Table
    """A row for each evaluation, as in `history.parquet`."""
    arms: pa.Table
    """A row for each arm, with its verdict, as in `tables/arms.csv`."""


def open_sweep(folder: str | PathLike[str]) -> SweepTables:
    """Read a sweep's folder, finished or not. It writes nothing, and needs no data."""
    results = Results(Record(Path(folder).expanduser()))
    header, *rows = arm_numbers(Comparison(results))
    arms = pa.table([pa.array(column) for column in zip(*rows, strict=True)], names=header)
    return SweepTables(results.run_table(), results.history_table(), arms)


def _as_typed(name: str, value: object) -> bool | str | list[str]:
    """A flag's value as the command line would give it."""
    if isinstance(value, Mapping):
        return [f"{key}={_text(each)}" for key, each in value.items()]
    if name in _REPEATABLE:
        return [str(each) for each in value] if isinstance(value, list | tuple) else [str(value)]
    return value if isinstance(value, bool) else _text(value)


def _text(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _words(flags: Mapping[str, bool | str | list[str]]) -> Iterator[str]:
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if not isinstance(value, bool):
            yield from (f"{flag}={each}" for each in ([value] if isinstance(value, str) else value))
        elif value:
            yield flag
        elif name == "frozen":
            yield "--fine-tune"
