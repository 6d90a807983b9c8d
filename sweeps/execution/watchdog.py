"""Stopping a worker's run that has hung. One that is merely slow still draws a batch now and then."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from uda_core.inputs.prepared import TaskData

STUCK_SECONDS: float = 20 * 60
_LOOKS = 20


def _give_up(*_: object) -> None:
    raise TimeoutError(f"the run hung at the line above, taking no batch for {STUCK_SECONDS / 60:.0f} min")


@contextmanager
def stopped_if_stuck() -> Iterator[None]:
    """It raises where the run hangs. If native code never lets that happen, the process ends."""
    over = threading.Event()

    def watch() -> None:
        seen, idle = TaskData.last_taken, 0
        started = time.monotonic()
        while not over.wait(STUCK_SECONDS / _LOOKS):
            idle = idle + 1 if seen == TaskData.last_taken else 0
            seen = TaskData.last_taken
            # Before its first batch, a run may be waiting for a large copy of the data.
            if seen < started:
                idle = 0
            elif idle == _LOOKS:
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
