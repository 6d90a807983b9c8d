"""What a sweep tells its observers, in the order in which it happens. Notes and warnings go to `logging`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sweeps.record.schema import Run
from sweeps.record.store import Record
from sweeps.spaces.plan import Plan


@dataclass(frozen=True)
class PlanMade:
    """A dry run ends here."""

    plan: Plan
    folder: Path
    domains: dict[str, str]
    """What was understood of each domain, with whatever was guessed."""


@dataclass(frozen=True)
class Preparing:
    """The data is about to be prepared, which may take minutes."""


@dataclass(frozen=True)
class RecordOpened:
    record: Record


@dataclass(frozen=True)
class Forecast:
    seconds: float
    disk_bytes: int
    """The record at its largest."""


@dataclass(frozen=True)
class TrainingStarted:
    """Left out if nothing remains to be trained."""

    resources: str
    forecast: Forecast | None


@dataclass(frozen=True)
class RunCommitted:
    """A run has trained further or has failed, and the record says so."""

    run: Run
    share_done: float
    """Of the whole sweep, from 0 to 1."""


@dataclass(frozen=True)
class Stopped:
    """An error or a signal has ended the sweep. The same request resumes it."""

    folder: Path


@dataclass(frozen=True)
class Finished:
    """The tables and the report are written."""

    record: Record
    seconds: float


Event = PlanMade | Preparing | RecordOpened | TrainingStarted | RunCommitted | Stopped | Finished
Observer = Callable[[Event], None]
