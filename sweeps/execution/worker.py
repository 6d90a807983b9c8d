"""Training one job, wherever that happens. A worker never touches the record."""

import os
import socket
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import torch

from sweeps.record.schema import RunKey
from uda_core.files import digest
from uda_core.training.result import Result
from uda_core.training.run import RunSpec
from uda_core.training.trainer import Trainer

# Only PyTorch's own allocator raises OutOfMemoryError; CUDA and its libraries have other words.
_OUT_OF_MEMORY = ("out of memory", "_ALLOC_FAILED")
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


def do_job(job: Job, device: torch.device, fetch: Fetch | None = None) -> Iterator[Result | Failure]:
    """Yields a result every few minutes, and at the job's end. `fetch` brings files to this node."""
    try:
        if fetch:
            fetch(job.run.task.files)
        yield from _train(job, device)
        return
    except Exception as error:
        failure = Failure(traceback.format_exc(), any(sign in str(error) for sign in _OUT_OF_MEMORY))
    # Not within the handler, whose traceback keeps the run's tensors alive.
    yield failure


def _train(job: Job, device: torch.device) -> Iterator[Result]:
    # Records are shared, so the host is told apart without being named.
    worker = digest(socket.gethostname(), os.getpid())[:6]
    trainer = Trainer(job.run, device)
    if job.checkpoint:
        trainer.restore(job.checkpoint)
    while True:
        result = trainer.advance(job.stop, job.seconds_between_checkpoints)
        yield replace(result, checkpoint=None if result.diverged else trainer.checkpoint(), worker=worker)
        if result.diverged or result.step == job.stop:
            return
