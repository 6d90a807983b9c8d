"""Progress through slow preparation: a bar on a terminal, a note now and then anywhere else."""

import logging
import sys
import time
from collections.abc import Iterator

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_NOTES = 20


def tracked(activity: str, total: int, stride: int = 1) -> Iterator[int]:
    """`range(0, total, stride)`, showing how far it has come."""
    _, *gauges = Progress.get_default_columns()
    bar = Progress(
        *(TextColumn("{task.description}", markup=False), *gauges, MofNCompleteColumn()),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    if sys.stderr.isatty():
        with bar:
            task = bar.add_task(activity, total=total)
            for done in range(0, total, stride):
                bar.update(task, completed=done)
                yield done
        return
    noted = time.monotonic()
    for done in range(0, total, stride):
        if time.monotonic() - noted > _SECONDS_BETWEEN_NOTES:
            log.info(f"{activity}: {done:,} of {total:,}")
            noted = time.monotonic()
        yield done
