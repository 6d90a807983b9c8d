"""Stopping a worker's run that has hung. One that is merely slow still draws a batch now and then."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from uda_core.inputs.prepared import TaskData

STUCK_SECONDS: float = 20 * 60
_LOOKS = 20
_excused = threading.Event()


def _give_up(*_: object) -> None:
    raise TimeoutError(f"the run hung at the line above, taking no batch for {STUCK_SECONDS / 60:.0f} min")


@contextmanager
def however_long() -> Iterator[None]:
    """For a wait that is no hang, such as for a large copy of the data."""
    _excused.set()
    try:
        yield
    finally:
        _excused.clear()


@contextmanager
def stopped_if_stuck() -> Iterator[None]:
    """It raises where the run hangs. If native code never lets that happen, the process ends."""
    over = threading.Event()

    def watch() -> None:
        seen, idle = TaskData.last_taken, 0
        while not over.wait(STUCK_SECONDS / _LOOKS):
            idle = idle + 1 if seen == TaskData.last_taken and not _excused.is_set() else 0
            seen = TaskData.last_taken
            if idle == _LOOKS:
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGALRM)
            elif idle == 2 * _LOOKS:
                os._exit(1)

    before = signal.signal(signal.SIGALRM, _give_up)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()
        signal.signal(signal.SIGALRM, before)
