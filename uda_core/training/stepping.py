"""Taking one training step. On a GPU its kernels are recorded once and replayed, as a CUDA graph.

Python takes longer to launch most of a step's kernels than a GPU takes to run them.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch import Tensor

from uda_core.addons.base import Addon
from uda_core.methods.base import Method
from uda_core.methods.step import Batch
from uda_core.uploads import upload

REHEARSALS = 2
"""Steps before recording. In the first, libraries set themselves up and try out algorithms."""
Terms = dict[str, Tensor]


def take_step(method: Method[Any], batch: Batch) -> Terms:
    rate = method.settings.lr * (1 + method.settings.lr_decay * batch.progress) ** -0.75
    for optimizer in method.optimizers:
        for group in optimizer.param_groups:
            group["lr"] = rate * group["lr_ratio"]
    return {name: value.detach() for name, value in method.update(batch).items()}


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    """One for the process, as cuBLAS keeps memory for each stream that it has seen."""
    return torch.cuda.Stream(device)


class Replayer:
    """Gives what `take_step` gives. The terms that it returns hold until its next step."""

    def __init__(self, method: Method[Any], addons: Sequence[Addon], device: torch.device) -> None:
        self._method, self._addons, self._device = method, addons, device
        self._rehearsed, self._waits = 0, False
        self.graph: torch.cuda.CUDAGraph | None = None

    def step(self, batch: Batch) -> Terms:
        # A graph would keep a plain number as it was when recorded, so all that changes must be a tensor.
        batch = replace(
            batch,
            progress=torch.full((), float(batch.progress), device=self._device),
            source_rows=upload(batch.source_rows, self._device),
            target_rows=upload(batch.target_rows, self._device),
        )
        if self._rehearsed < REHEARSALS:
            return self._rehearse(batch)
        if self._waits:
            return take_step(self._method, batch)
        holders = (batch, *self._addons)
        inputs = [each for holder in holders for each in vars(holder).values() if isinstance(each, Tensor)]
        if self.graph is None:
            self.graph, self._inputs = torch.cuda.CUDAGraph(), inputs
            stream = _recording_stream(self._device)
            with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
                self._terms = take_step(self._method, batch)
        for recorded, given in zip(self._inputs, inputs, strict=True):
            recorded.copy_(given)
        self.graph.replay()
        return self._terms

    def _rehearse(self, batch: Batch) -> Terms:
        """A real step, which shows whether any operation waits for the GPU. That cannot be recorded."""
        stream = _recording_stream(self._device)
        torch.cuda.synchronize(self._device)
        with torch.cuda.stream(stream), warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                terms = take_step(self._method, batch)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        torch.cuda.synchronize(self._device)
        self._rehearsed += 1
        self._waits = any("called a synchronizing" in str(each.message) for each in caught or ())
        if self._rehearsed == REHEARSALS:
            # No other stream could use the memory that this one has cached.
            torch.cuda.empty_cache()
        return terms
