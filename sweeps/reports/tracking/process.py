"""Starting and ending the sender's process. Nothing that W&B does in there can hold up this one."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from sweeps.reports.tracking.project import Project
from uda_core.errors import InputError

# Left by W&B's agents or by another run, these would take over our run ids or our wandb-core.
_NOT_INHERITED = ("WANDB_SWEEP_ID", "WANDB_LAUNCH", "WANDB_SERVICE")


@contextmanager
def sender_process(project: Project) -> Iterator[Connection]:
    ours, theirs = Pipe()
    with tempfile.TemporaryDirectory(prefix="uda-wandb-", ignore_cleanup_errors=True) as scratch:
        output = Path(scratch, "output")
        with theirs, output.open("w") as written:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __package__, scratch],
                stdin=theirs.fileno(),
                stdout=written,
                stderr=written,
                env=_environment(scratch),
                # Ctrl-C is for us alone.
                start_new_session=True,
            )
        try:
            _introduce(project, ours, output)
            yield ours
        finally:
            # wandb-core ends as soon as its parent has.
            process.kill()
            process.wait()


def _introduce(project: Project, sender: Connection, output: Path) -> None:
    sender.send(project)
    try:
        refusal = sender.recv()
    except EOFError, OSError:
        last_words = output.read_text().strip().rpartition("\n")[2]
        raise InputError(f"W&B's client does not start: {last_words}") from None
    if refusal:
        raise refusal


def _environment(scratch: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    this_code = str(Path(__file__).parents[3])
    return inherited | {
        "PYTHONPATH": os.pathsep.join(filter(None, [this_code, os.environ.get("PYTHONPATH")])),
        "TMPDIR": scratch,
        "WANDB_CACHE_DIR": scratch,
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_SILENT": "true",
        # Without an image's name, the client asks Kubernetes for one.
        "WANDB_DOCKER": "none",
    }
