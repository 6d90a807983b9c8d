"""Sweeps from a script or a notebook."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from uda_core.errors import InputError

_BAD_INPUT = 2
_RUN = Path(__file__).with_name("run.py")


def run_sweep(space: str | PathLike[str], out: str | PathLike[str], **flags: object) -> pa.Table:
    """`uda-sweep run`, which prints as it goes. Returns `results.parquet`: a row for each run.

    `flags` are the command's, such as `samples=8`, `frozen=True`, `set={"lr": 0.01}` or
    `add_method=["mine.py"]`. Bad input raises InputError. Runs that failed show in the column `status`.
    """
    # In a process of its own, so that Ray, signal handlers and thread limits leave the caller's alone.
    words = [sys.executable, "-u", str(_RUN), f"--space={Path(space)}", f"--out={Path(out)}", *_words(flags)]
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors, text=True) as sweep,
    ):
        assert sweep.stdout
        try:
            # Through `print`, which is what a notebook shows.
            for line in sweep.stdout:
                print(line, end="")
        except BaseException:
            sweep.terminate()
            sweep.communicate()
            raise
        status = sweep.wait()
        errors.seek(0)
        complaint = errors.read().strip()
    if status == _BAD_INPUT:
        raise InputError(complaint.rpartition("error: ")[2])
    if status not in (0, 1) or (status and "Traceback" in complaint):
        raise RuntimeError(f"the sweep stopped with status {status}; the same call resumes it\n{complaint}")
    return parquet.read_table(Path(out).expanduser() / "results.parquet")


def _words(flags: Mapping[str, object]) -> Iterator[str]:
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if name == "dry_run":
            raise InputError("a dry run has no results to return; use the command for it")
        if isinstance(value, Mapping):
            yield from (f"{flag}={key}={_text(each)}" for key, each in value.items())
        elif isinstance(value, list | tuple):
            yield from (
                [f"{flag}={','.join(value)}"] if name == "tasks" else (f"{flag}={each}" for each in value)
            )
        elif isinstance(value, bool):
            yield from [flag] if value else ["--fine-tune"] * (name == "frozen")
        elif value is not None:
            yield f"{flag}={value}"


def _text(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
