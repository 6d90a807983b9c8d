"""Running a sweep in a child process, so that Ray, signal handlers and thread limits leave the caller alone.

The child receives a request. It sends back its text and events, and at last None or the error that ended it.
"""

import io
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import traceback
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from sweeps.events import Observer
from sweeps.request import Request
from uda_core.errors import InputError
from uda_core.lazy import quick_imports

_ROOT = str(Path(__file__).parents[1])


def run_in_child(request: Request, on_event: Observer | None) -> None:
    ours, theirs = Pipe()
    # The child must import this very code, even where another copy is installed.
    start = f"import sys; sys.path.insert(0, {_ROOT!r}); import sweeps.child; sweeps.child.serve()"
    command = [sys.executable, "-P", "-c", start, str(theirs.fileno())]
    with tempfile.TemporaryFile("w+", errors="replace") as output, ours:
        with theirs:
            child = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdout=output, stderr=output)
        try:
            ours.send(request)
            error = _follow(ours, on_event)
        except BaseException:
            child.terminate()
            # It says how to resume as it stops, and would wait for ever if nobody read that.
            _follow(ours, None)
            raise
        finally:
            ours.close()
            child.wait()
        if error:
            raise error
        if child.returncode:
            output.seek(0)
            raise RuntimeError(f"the sweep stopped with status {child.returncode}\n{output.read()}")


def _follow(child: Connection, on_event: Observer | None) -> Exception | None:
    while True:
        try:
            message = child.recv()
        except EOFError, OSError:
            return None
        if message is None or isinstance(message, Exception):
            return message
        if isinstance(message, str):
            # Through `print`, which is what a notebook shows.
            encoding = sys.stdout.encoding or "utf-8"
            print(message.encode(encoding, "replace").decode(encoding), end="")
        elif on_event:
            on_event(message)


class _Parent(io.TextIOBase):
    """The child's standard output, and its way to send anything else. Several threads may use it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()

    def send(self, message: object) -> None:
        with self._lock:
            self._connection.send(message)

    def write(self, text: str) -> int:
        self.send(text)
        return len(text)


def serve() -> None:
    connection = Connection(int(sys.argv[1]))
    os.set_inheritable(connection.fileno(), False)
    sys.stdout = parent = _Parent(connection)
    # Late, because the console takes whatever standard output is when it is imported.
    from sweeps.terminal.console import Interrupted, interruptible, set_up_process

    set_up_process()
    try:
        with interruptible():
            request = connection.recv()
            with quick_imports():
                from sweeps.terminal.launch import launch

            launch(request, parent.send)
    except Interrupted as interruption:
        sys.exit(128 + interruption.signal)
    except Exception as error:
        parent.send(_portable(error))
    else:
        parent.send(None)


def _portable(error: Exception) -> Exception:
    """The error itself if the parent can rebuild it. A bug's traceback goes with it, as a note."""
    trace = traceback.format_exc()
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:  # An error's own class may raise anything.
        return RuntimeError(trace)
    if not isinstance(copy, InputError | OSError):
        copy.add_note(trace)
    return copy
