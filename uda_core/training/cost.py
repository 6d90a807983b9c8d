"""What a run will cost, from a few real steps."""

import gc
import math
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import torch

from uda_core.methods.base import outputs
from uda_core.training.run import RunSpec
from uda_core.training.stepping import REHEARSALS
from uda_core.training.trainer import Trainer

_TIMED_STEPS = 3
# Four images as ResNet-50 takes them.
_CPU_BATCH_BYTES = 4 * 3 * 256 * 256


@dataclass(frozen=True)
class Cost:
    step_seconds: float
    checkpoint_bytes: int
    gpu_memory: tuple[int, int] | None
    """Bytes that a step took at its peak, and bytes that other programs leave free."""


def is_out_of_memory(error: BaseException) -> bool:
    """Only PyTorch's own allocator raises OutOfMemoryError; CUDA and its libraries have other words."""
    return any(sign in str(error) for sign in ("out of memory", "_ALLOC_FAILED"))


def measure_costs(specs: Sequence[RunSpec], device: torch.device) -> list[Cost]:
    """A run that raises is left out, and recorded when it trains. One that is out of memory needs it all."""
    costs, hook = [], sys.breakpointhook
    # A user's breakpoint is meant for the real run.
    sys.breakpointhook = lambda *_, **__: None
    try:
        for spec in specs:
            try:
                costs.append(_measure(spec, device))
            except (Exception, SystemExit) as error:
                if is_out_of_memory(error):
                    costs.append(Cost(math.nan, 0, (1, 1)))
            # A method and its add-ons refer to each other, and would hold their memory through the next.
            if device.type != "cpu":
                gc.collect()
    finally:
        sys.breakpointhook = hook
    return costs


def _measure(spec: RunSpec, device: torch.device) -> Cost:
    """On a CPU large images are timed on a small batch and scaled up, as one full step can take a minute."""
    batch_size = int(spec.settings["batch_size"])
    timed_size = batch_size
    if device.type == "cpu":
        timed_size = min(batch_size, max(2, _CPU_BATCH_BYTES // spec.task.input.row_bytes))
    settings = spec.settings | {"steps": 100, "batch_size": timed_size}
    short = {"settings": settings, "evaluation_steps": (100,), "feature_steps": ()}
    trainer = Trainer(spec.model_copy(update=short), device)
    # The first steps also allocate. On a GPU they try out algorithms that take more memory, and are recorded.
    unusual = trainer.advance(REHEARSALS + 1 if trainer.replayer else 1).step
    if device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    started = time.perf_counter()
    steps = trainer.advance(unusual + _TIMED_STEPS, seconds=1).step - unusual
    seconds = (time.perf_counter() - started) / steps * batch_size / timed_size
    memory, data = None, trainer.data
    if device.type == "cuda":
        # A recorded step keeps its memory, so an evaluation's comes on top.
        outputs(trainer.method, islice(data.in_order(data.target, range(len(data.target))), 1))
        memory = _gpu_memory()
    return Cost(seconds, len(trainer.checkpoint()), memory)


def _gpu_memory() -> tuple[int, int]:
    free, _ = torch.cuda.mem_get_info()
    return torch.cuda.max_memory_reserved(), free + torch.cuda.memory_reserved()
