"""The sender's process, which may be killed at any moment. Its standard input is a two-way connection.

It receives a project, and answers None or an InputError. It then receives a record's folder, and follows
that record, sending news, until one more message says that the record is complete.
"""

import os
import shutil
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue

from sweeps.reports.tracking.destinations import open_destination
from sweeps.reports.tracking.sender import Sender
from uda_core.errors import InputError


def main(parent: Connection, scratch: Path) -> None:
    project = parent.recv()
    folders: SimpleQueue[Path] = SimpleQueue()
    complete = threading.Event()

    def listen() -> None:
        with suppress(EOFError, OSError):
            folders.put(parent.recv())
            while parent.recv():
                complete.set()
        # The parent was killed.
        shutil.rmtree(scratch, ignore_errors=True)
        _exit_without_waiting_for_wandb()

    threading.Thread(target=listen, daemon=True).start()
    try:
        destination = open_destination(project)
    except InputError as error:
        parent.send(error)
        return
    parent.send(None)
    sender = Sender(folders.get(), destination, parent.send)
    sender.follow(complete.wait)
    sender.conclude()
    _exit_without_waiting_for_wandb()


def _exit_without_waiting_for_wandb() -> None:
    os._exit(0)


if __name__ == "__main__":
    main(Connection(os.dup(sys.stdin.fileno())), Path(sys.argv[1]))
