"""Sweeps from a script or a notebook."""

import re
import shlex
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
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
from uda_core.datasets.tables.memory import as_arrow, label_texts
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
    `dataset` may also be a dict from each domain's name to its rows, or to a pair of rows and labels.
    Bad input raises InputError, and a full disk OSError. Runs that failed show in the column `status`.
    """
    return sweep_results(space, out, flags, on_event)


def sweep_results(
    space: str | PathLike[str],
    out: str | PathLike[str],
    flags: dict[str, object],
    on_event: Observer | None = None,
    *,
    keeps_record: bool = True,
) -> pa.Table:
    if "dry_run" in flags:
        raise InputError("a dry run has no results to return; use the command for it")
    if strange := [name for name in flags if name not in _FLAGS]:
        raise unknown("flag", strange[0], _FLAGS)
    if isinstance(domains := flags.get("dataset"), Mapping):
        with TemporaryDirectory() as folder:
            label = _write_domains(domains, Path(folder), str(flags.get("label") or "label")) or flags.get(
                "label"
            )
            return sweep_results(
                space, out, flags | {"dataset": folder, "label": label}, on_event, keeps_record=keeps_record
            )
    given = {name: _as_typed(name, value) for name, value in flags.items() if value is not None}
    if given.pop("fine_tune", False):
        given["frozen"] = False
    given = {"space": str(Path(space)), "out": str(Path(out)), **given}
    command = shlex.join(["uda-sweep", "run", *_words(given)]) if keeps_record else "sweeps.Adapter.fit"
    request = Request.from_flags({**given, "keeps_record": keeps_record}, command)
    run_in_child(request, on_event)
    return parquet.read_table(Path(out).expanduser() / "results.parquet")


def _write_domains(domains: Mapping[str, object], folder: Path, label: str) -> str | None:
    """Returns `label` if any domain came with labels, which go into a column of that name."""
    for name, given in domains.items():
        if not re.fullmatch(r"[^./][^/]*", str(name)):
            raise InputError(f"a domain's name may not start with a dot or hold a slash, as {name!r} does")
        rows, labels = given if isinstance(given, tuple) else (given, None)
        table = as_arrow(rows, name)
        if labels is not None:
            if len(texts := label_texts(labels)) != len(table):
                raise InputError(f"{name} has {len(table):,} rows and {len(texts):,} labels")
            if label in table.column_names:
                raise InputError(f"{name} has a column {label!r} as well as labels; leave one out")
            table = table.append_column(label, pa.array(texts, pa.string()))
        parquet.write_table(table, folder / f"{name}.parquet")
    return label if any(isinstance(each, tuple) for each in domains.values()) else None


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
