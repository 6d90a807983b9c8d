"""The command's side: telling the sender what to send, hearing from it, and not waiting for it for long."""

import logging
import math
import shlex
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from filelock import FileLock, Timeout

from sweeps import events
from sweeps.record.store import Record
from sweeps.reports.tracking.contents import Contents, Revisions
from sweeps.reports.tracking.messages import Held, Location, Trouble
from sweeps.reports.tracking.process import sender_process
from sweeps.reports.tracking.project import Project
from uda_core.cache import cache_root
from uda_core.errors import InputError
from uda_core.files import digest

_log = logging.getLogger(__name__)
# After a sweep, W&B gets half a minute or a twentieth of the sweep's time, as long as it makes progress.
_LEAST_SECONDS, _SHARE_OF_SWEEP, _PATIENCE_SECONDS = 30, 0.05, 15


class Publisher:
    def __init__(self, project: Project, sender: Connection) -> None:
        self._project = project
        self._sender = sender
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._held: Revisions = {}
        self._heard = 0.0
        self._location: str | Path | None = None
        self._trouble: str | None = None

    @contextmanager
    def following(self, record: Record) -> Iterator[None]:
        """Send the record as it grows. End the block with `finish`."""
        # Outside the record, which may be somebody else's and read-only.
        lock = cache_root() / f".wandb-{digest(record.header.id, str(self._project))}.lock"
        try:
            alone = FileLock(lock).acquire(blocking=False)
        except Timeout:
            raise InputError(f"{record.folder} is already being sent to {self._project}") from None
        with alone:
            self._say(record.folder)
            self._listener.start()
            try:
                yield
            except BaseException:
                _log.warning("W&B may lack the latest results. %s", self._remedy(record))
                raise

    def finish(self, record: Record, *, patience: float, limit: float = math.inf) -> bool:
        """Wait `limit` seconds at most, and `patience` seconds for any progress. True if all was sent."""
        link_has_scrolled_away = isinstance(self._location, str)
        self._say("complete")
        contents = Contents(record)
        _log.info("Bringing W&B up to date; Ctrl-C leaves that for later.")
        started = self._heard = time.monotonic()
        while self._listener.is_alive() and time.monotonic() < min(started + limit, self._heard + patience):
            self._listener.join(0.1)

        unsent = []
        if behind := contents.runs_behind(self._held):
            unsent.append(f"{len(behind):,} of {len(contents.runs):,} runs")
        if isinstance(self._location, Path):
            _log.info(
                "W&B is offline. Its files are in %s; `wandb sync` uploads that folder.", self._location
            )
        elif contents.dashboard_behind(self._held):
            unsent.append("the dashboard")
        if link_has_scrolled_away:
            self._show_dashboard()
        if unsent:
            cause = self._trouble or (
                "it is slow or unreachable" if self._listener.is_alive() else "it did not keep them"
            )
            _log.warning("W&B is behind by %s (%s). %s", " and ".join(unsent), cause, self._remedy(record))
        return not unsent

    def _say(self, message: object) -> None:
        # A sender that has died shows in what is left unsent.
        with suppress(OSError):
            self._sender.send(message)

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                match self._sender.recv():
                    case Held(revisions):
                        self._held = self._held | revisions
                        self._heard = time.monotonic()
                    case Location(where) if not self._location:
                        self._location = where
                        if isinstance(where, str):
                            self._show_dashboard()
                    case Trouble(cause):
                        if not self._trouble:
                            _log.warning("trouble with W&B: %s", cause)
                        self._trouble = cause

    def _show_dashboard(self) -> None:
        _log.info("W&B dashboard: %s", self._location)

    def _remedy(self, record: Record) -> str:
        command = ["uda-sweep", "publish", str(record.folder), "--wandb", str(self._project)]
        return f"To send the rest:\n  {shlex.join(command)}"


@contextmanager
def publishing(project: Project) -> Iterator[Publisher]:
    """Raises InputError at once if the login is missing."""
    with sender_process(project) as sender:
        yield Publisher(project, sender)


class WandbObserver(ExitStack):
    """Follows a sweep's events. Use it in a `with` block, whose end stops the sending."""

    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project = project

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.Preparing():
                # A missing login is refused here, before any slow work.
                self._publisher = self.enter_context(publishing(self._project))
            case events.RecordOpened(record):
                self.enter_context(self._publisher.following(record))
            case events.Finished(record, seconds):
                limit = max(_LEAST_SECONDS, _SHARE_OF_SWEEP * seconds)
                self._publisher.finish(record, patience=_PATIENCE_SECONDS, limit=limit)
