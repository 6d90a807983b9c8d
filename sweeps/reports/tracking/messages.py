"""What the sender tells the process that started it."""

from dataclasses import dataclass
from pathlib import Path

from sweeps.reports.tracking.contents import Revisions


@dataclass(frozen=True)
class Held:
    revisions: Revisions


@dataclass(frozen=True)
class Location:
    """Where to look: the dashboard's link, or the folder of offline runs."""

    where: str | Path


@dataclass(frozen=True)
class Trouble:
    cause: str


News = Held | Location | Trouble
