"""The console, and stopping cleanly when asked to."""

import errno
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, cast

from rich.console import Console


class _Lasting:
    """A stream that goes nowhere once its terminal is closed, so that a disowned sweep goes on."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            with Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


# The real stream, because Ray Tune's printing is redirected while it runs. Users' names are never markup.
console = Console(
    file=cast(TextIO, _Lasting(sys.stdout)), markup=False, highlight=False, emoji=False, soft_wrap=True
)
if not console.is_terminal:
    console.width = 1000
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_received: list[int] = []


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.signal = number


def _interrupt(number: int, _: object) -> None:
    _received.append(number)
    raise Interrupted(number)


def stop_if_interrupted() -> None:
    """Native code, such as Ray's, may turn Interrupted into another error, which may then be swallowed."""
    if _received:
        raise Interrupted(_received[0])


@contextmanager
def interruptible() -> Iterator[None]:
    """A stop signal raises Interrupted anywhere. That is safe, because the record is never half-written."""
    before = [signal.signal(number, _interrupt) for number in _STOP_SIGNALS]
    try:
        yield
    except Exception:
        stop_if_interrupted()
        raise
    finally:
        _received.clear()
        for number, handler in zip(_STOP_SIGNALS, before, strict=True):
            signal.signal(number, handler)


def complain(message: str) -> None:
    print(f"error: {message}", file=sys.stderr)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            console.print(f"note: {record.getMessage()}", style="yellow")
        else:
            console.print(record.getMessage(), style="dim")


def set_up_process() -> None:
    """For a process of our own: print what our packages log, such as downloads and preparation."""
    if sys.stderr.isatty():
        sys.stderr = _Lasting(sys.stderr)
    # Downloading weights is no reason to tell the hub about this machine.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    for package in ("uda_core", "sweeps"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [_Notes()], False
        logger.setLevel(logging.INFO)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"
