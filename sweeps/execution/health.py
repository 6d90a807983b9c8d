"""Noticing a run that has stopped reporting, and a worker whose memory grows from run to run."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from rich.filesize import decimal

from sweeps.record.schema import RunKey
from uda_core.training.result import Result

log = logging.getLogger(__name__)
SILENT_SECONDS = 180
"""A healthy run reports at least every two minutes, and then needs time to evaluate."""
LEAKED_BYTES = 1 << 30
_GROWING_RESULTS = 3


class Health:
    def __init__(self) -> None:
        self.leaks = False
        """Whether a worker should be replaced."""
        self._waits: dict[RunKey, tuple[float, float]] = {}
        """When each training run last reported, and after how many seconds that is next remarked on."""
        self._memory: dict[str, list[int]] = defaultdict(list)

    def expect(self, key: RunKey) -> None:
        self._waits[key] = time.monotonic(), SILENT_SECONDS

    def forget(self, key: RunKey) -> None:
        self._waits.pop(key, None)

    def hear(self, key: RunKey, result: Result) -> None:
        self.expect(key)
        sizes = self._memory[result.worker] = [*self._memory[result.worker], result.memory][
            -_GROWING_RESULTS:
        ]
        # A larger model makes one jump. A leak grows every time.
        growth = min((after - before for before, after in pairwise(sizes)), default=0)
        if len(sizes) == _GROWING_RESULTS and growth * (len(sizes) - 1) > LEAKED_BYTES:
            log.warning(
                f"a worker's memory grows by {decimal(growth)} from one result to the next, "
                f"last in run {key}; a method may be keeping tensors that it no longer needs"
            )
            self.leaks = True
            del self._memory[result.worker]

    @contextmanager
    def watching(self) -> Iterator[None]:
        """In a thread, since the driver may itself be the process that hangs."""
        over = threading.Event()

        def watch() -> None:
            while not over.wait(SILENT_SECONDS / 10):
                for key, (since, patience) in self._waits.copy().items():
                    if (silent := time.monotonic() - since) > patience and key in self._waits:
                        self._waits[key] = since, 2 * patience
                        log.warning(
                            f"run {key} has not reported for {silent / 60:.0f} min. Unless it waits for a "
                            "machine, it may hang; Ctrl-C loses no finished work"
                        )

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            over.set()
