"""Training one segment, wherever that happens. A worker never touches the record."""

import os
import socket
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch

from uda_core.files import digest
from uda_core.training.run import Progress, RunSpec
from uda_core.training.trainer import Trainer

SECONDS_BETWEEN_CHECKPOINTS = 120


@dataclass(frozen=True)
class Assignment:
    run: RunSpec
    stop: int
    checkpoint: bytes | None = field(repr=False)


@dataclass(frozen=True)
class Delivery:
    progress: Progress
    checkpoint: bytes | None = field(repr=False)
    worker: str
    last: bool


@dataclass(frozen=True)
class Failure:
    traceback: str


def deliveries(assignment: Assignment, device: torch.device) -> Iterator[Delivery | Failure]:
    """What to commit, every few minutes and when the segment ends."""
    # Records are shared, so the host is told apart without being named.
    worker = digest(socket.gethostname(), os.getpid())[:6]
    try:
        trainer = Trainer(assignment.run, device)
        if assignment.checkpoint:
            trainer.restore(assignment.checkpoint)
        last = False
        while not last:
            progress = trainer.advance(assignment.stop, SECONDS_BETWEEN_CHECKPOINTS)
            last = progress.diverged or progress.step == assignment.stop
            yield Delivery(progress, None if progress.diverged else trainer.checkpoint(), worker, last)
    except Exception:
        yield Failure(traceback.format_exc())
