"""What a sweep tells its observers, in the order in which it happens. Notes and warnings go to `logging`."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sweeps.record.schema import Run
from sweeps.record.store import Record
from sweeps.spaces.plan import Plan


class PlanMade(NamedTuple):
    """A dry run ends here."""

    plan: Plan
    folder: Path
    domains: dict[str, str]
    """What was understood of each domain, with whatever was guessed."""


class Preparing(NamedTuple):
    """The data is about to be prepared, which may take minutes."""


class RecordOpened(NamedTuple):
    record: Record


class Forecast(NamedTuple):
    seconds: float
    disk_bytes: int
    """The record at its largest."""


class TrainingStarted(NamedTuple):
    """Left out if nothing remains to be trained."""

    resources: str
    forecast: Forecast | None


class RunCommitted(NamedTuple):
    """A run has trained further or has failed, and the record says so."""

    run: Run
    share_done: float
    """Of the whole sweep, from 0 to 1."""


class Stopped(NamedTuple):
    """An error or a signal has ended the sweep. The same request resumes it."""

    folder: Path


class Finished(NamedTuple):
    """The tables and the report are written."""

    record: Record
    seconds: float


Event = PlanMade | Preparing | RecordOpened | TrainingStarted | RunCommitted | Stopped | Finished
Observer = Callable[[Event], None]
