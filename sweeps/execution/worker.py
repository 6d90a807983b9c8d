"""Training one job, wherever that happens. A worker never touches the record."""

import os
import re
import socket
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil
import torch

from sweeps.record.schema import RunKey
from uda_core.files import digest
from uda_core.training.cost import is_out_of_memory
from uda_core.training.result import Result
from uda_core.training.run import RunSpec
from uda_core.training.trainer import Trainer

Fetch = Callable[[Iterable[str]], None]


@dataclass(frozen=True)
class Job:
    """Train a run from its checkpoint, if it has one, to the step `stop`."""

    key: RunKey
    run: RunSpec
    stop: int
    checkpoint: bytes | None = field(repr=False)
    seconds_between_checkpoints: float


@dataclass(frozen=True)
class Failure:
    traceback: str
    out_of_memory: bool = False


def do_job(
    job: Job, find_device: Callable[[], torch.device], fetch: Fetch | None = None
) -> Iterator[Result | Failure]:
    """Yields a result every few minutes, and at the job's end. `fetch` brings files to this node."""
    try:
        if fetch:
            fetch(job.run.task.files)
        yield from _train(job, find_device())
        return
    except (Exception, SystemExit) as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        # That is how Ray ends a worker. Any other exit is a fault of the run.
        if isinstance(error, SystemExit) and frame.f_globals.get("__name__", "").startswith("ray."):
            raise
        failure = Failure(_described(error), is_out_of_memory(error))
    # Not within the handler, whose traceback keeps the run's tensors alive.
    yield failure


def _described(error: BaseException) -> str:
    """Its traceback, without the folders of this machine."""
    text = re.sub(
        r'File "/[^"]*?((?:/[^/"]+){1,2})"', r'File "...\1"', "".join(traceback.format_exception(error))
    )
    text = text.replace(f"{Path.home()}/", "~/") if Path.home().name else text
    return f"{text}The run's code called sys.exit()" if isinstance(error, SystemExit) else text


def _train(job: Job, device: torch.device) -> Iterator[Result]:
    # Records are shared, so the host is told apart without being named.
    worker = digest(socket.gethostname(), os.getpid())[:6]
    trainer = Trainer(job.run, device)
    if job.checkpoint:
        trainer.restore(job.checkpoint)
    while True:
        result = trainer.advance(job.stop, job.seconds_between_checkpoints)
        checkpoint, used = None if result.diverged else trainer.checkpoint(), psutil.Process().memory_info()
        # Shared pages are those of the cache, which the system takes back when it needs to.
        memory = used.rss - getattr(used, "shared", 0)
        yield replace(result, checkpoint=checkpoint, worker=worker, memory=memory)
        if result.diverged or result.step == job.stop:
            return
