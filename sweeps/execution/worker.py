"""Training one segment, wherever that happens. A worker never touches the record."""

import os
import socket
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import torch

from uda_core.diagnostics.inversion import pseudo_domain_pictures
from uda_core.files import digest
from uda_core.training.run import Progress, RunSpec
from uda_core.training.trainer import Trainer

# Only PyTorch's own allocator raises OutOfMemoryError; CUDA and its libraries have other words.
_OUT_OF_MEMORY = ("out of memory", "_ALLOC_FAILED")
Fetch = Callable[[Iterable[str]], None]


@dataclass(frozen=True)
class Assignment:
    run: RunSpec
    stop: int
    checkpoint: bytes | None = field(repr=False)
    seconds_between_checkpoints: float
    inverts_features: bool = False
    """A finished run also draws its pseudo domains."""


@dataclass(frozen=True)
class Delivery:
    progress: Progress
    checkpoint: bytes | None = field(repr=False)
    worker: str
    last: bool


@dataclass(frozen=True)
class Failure:
    traceback: str
    out_of_memory: bool = False


def deliveries(
    assignment: Assignment, device: torch.device, fetch: Fetch | None = None
) -> Iterator[Delivery | Failure]:
    """What to commit, every few minutes and when the segment ends. `fetch` brings files to this node."""
    try:
        if fetch:
            fetch(assignment.run.task.files)
        yield from _train(assignment, device)
        return
    except Exception as error:
        failure = Failure(traceback.format_exc(), any(sign in str(error) for sign in _OUT_OF_MEMORY))
    # Not within the handler, whose traceback keeps the run's tensors alive.
    yield failure


def _train(assignment: Assignment, device: torch.device) -> Iterator[Delivery]:
    # Records are shared, so the host is told apart without being named.
    worker = digest(socket.gethostname(), os.getpid())[:6]
    trainer = Trainer(assignment.run, device)
    if assignment.checkpoint:
        trainer.restore(assignment.checkpoint)
    last = False
    while not last:
        progress = trainer.advance(assignment.stop, assignment.seconds_between_checkpoints)
        last = progress.diverged or progress.step == assignment.stop
        checkpoint = None if progress.diverged else trainer.checkpoint()
        if assignment.inverts_features and checkpoint and progress.step == trainer.settings.steps:
            pictures = pseudo_domain_pictures(trainer)
            progress.arrays.update({f"{progress.step}/{name}": each for name, each in pictures.items()})
        yield Delivery(progress, checkpoint, worker, last)
