"""Keeping a destination up to date with a record, which is only ever read."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path

import wandb

from sweeps.record.store import Record
from sweeps.reports.tracking.contents import DASHBOARD, Contents, Revisions
from sweeps.reports.tracking.destinations import Files, Service
from sweeps.reports.tracking.messages import Held, Location, News, Trouble

_OPEN_RUNS = 8
_SECONDS_BETWEEN_PASSES = 2
_PAUSE_PER_SECOND_OF_READING = 20
_SECONDS_AFTER_TROUBLE = 30
_SECONDS_BETWEEN_DASHBOARDS = 60


class Sender:
    def __init__(self, folder: Path, destination: Service | Files, tell: Callable[[News], None]) -> None:
        self._folder = folder
        self._destination = destination
        self._tell = tell
        self._held: Revisions = {}
        self._pause: float = _SECONDS_BETWEEN_PASSES
        self._dashboard_due = -math.inf

    def follow(self, ends_within: Callable[[float], bool]) -> None:
        """Keep up with a growing record until `ends_within`, which waits so many seconds, says True."""
        while not ends_within(self._pause):
            with self._surviving_trouble():
                started = time.monotonic()
                contents = Contents(Record(self._folder))
                reading = time.monotonic() - started
                self._pause = _SECONDS_BETWEEN_PASSES + _PAUSE_PER_SECOND_OF_READING * reading
                if contents.runs and not self._held:
                    self._ask_what_is_held(contents)
                self._send(contents)

    def conclude(self) -> None:
        """The client can lose data without raising, so go on until all is held or nothing is gained."""
        with self._surviving_trouble():
            contents = Contents(Record(self._folder))
            counts = [math.inf, math.inf]
            # One pass may be lost to an outage that has ended since.
            while (behind := self._ask_what_is_held(contents)) < counts[-2]:
                self._dashboard_due = -math.inf
                self._send(contents)
                if not behind:
                    return
                counts.append(behind)

    def _ask_what_is_held(self, contents: Contents) -> int:
        """Returns how many runs are behind."""
        held = self._destination.revisions(contents.record)
        self._note({run.id: held.get(run.id, "") for run in contents.runs})
        if isinstance(self._destination, Files):
            self._tell(Location(self._destination.folder(contents.record)))
        return len(contents.runs_behind(held))

    def _send(self, contents: Contents) -> None:
        with ThreadPoolExecutor(_OPEN_RUNS) as pool:
            runs = {pool.submit(self._destination.send, run): run for run in contents.runs_behind(self._held)}
            for sending in as_completed(runs):
                with self._surviving_trouble():
                    sending.result()
                    self._note({runs[sending].id: runs[sending].revision})
                self._renew_dashboard(contents)
        if any(sending.exception() for sending in runs):
            # A run that failed to start keeps its id "in use" for as long as the client's service lives.
            wandb.teardown()
        self._renew_dashboard(contents)

    def _renew_dashboard(self, contents: Contents) -> None:
        # It is the first run that creates the project.
        wanted = any(self._held.values()) and contents.dashboard_behind(self._held)
        if isinstance(self._destination, Service) and wanted and time.monotonic() > self._dashboard_due:
            self._dashboard_due = time.monotonic() + _SECONDS_BETWEEN_DASHBOARDS
            with self._surviving_trouble():
                self._tell(Location(self._destination.save_dashboard(contents)))
                self._note({DASHBOARD: contents.dashboard_revision})

    def _note(self, revisions: Revisions) -> None:
        self._held |= revisions
        self._tell(Held(revisions))

    @contextmanager
    def _surviving_trouble(self) -> Iterator[None]:
        """What failed stays behind, so the next pass tries it again."""
        try:
            yield
        except Exception as error:
            self._pause = max(self._pause, _SECONDS_AFTER_TROUBLE)
            self._tell(Trouble(" ".join(str(error).split()) or type(error).__name__))
