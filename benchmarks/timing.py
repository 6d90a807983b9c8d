"""Steps a second of a whole machine: several runs at once, each in a process of its own."""

import math
import multiprocessing
import os
import platform
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from threading import Barrier

import torch

from uda_core.training.process import configure_process
from uda_core.training.run import RunSpec
from uda_core.training.stepping import REHEARSALS
from uda_core.training.trainer import Trainer

CORES = len(os.sched_getaffinity(0))
Train = Callable[[float], int]
"""Trains for about so many seconds, and for at least one step. Returns how many steps it took."""
Contender = Callable[[int], Train]
"""Sets a run up, given its threads."""
_BARRIER_SECONDS = 600

# Forked from a process that has imported the libraries and has never used a thread or a GPU.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["benchmarks.conventional", "benchmarks.timing", "torch._dynamo"])


def hardware() -> str:
    gpus = [torch.cuda.get_device_name()] if torch.cuda.is_available() else []
    processor = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    return ", ".join([f"{CORES} cores of {processor}", *gpus, f"torch {torch.__version__}"])


def ours(run: RunSpec, device: str, threads: int, *, replayed: bool = True) -> Train:
    configure_process(threads)
    trainer = Trainer(run, torch.device(device))
    if not replayed:
        trainer.replayer = None

    def train(seconds: float) -> int:
        before = trainer.step
        if trainer.advance(trainer.settings.steps, seconds).diverged:
            raise RuntimeError("the run diverged, so its speed means nothing")
        return trainer.step - before

    return train


def repeating(step: Callable[[], float]) -> Train:
    """`step` returns its loss."""

    def train(seconds: float) -> int:
        deadline, steps = time.perf_counter() + seconds, 0
        while not steps or time.perf_counter() < deadline:
            if not math.isfinite(step()):
                raise RuntimeError("the run diverged, so its speed means nothing")
            steps += 1
        return steps

    return train


def _rate(contender: Contender, threads: int, seconds: float, all_warm: Barrier) -> float:
    torch.set_num_threads(threads)
    train = contender(threads)
    # The first steps try out algorithms, compile and record, however long that takes.
    for _ in range(REHEARSALS + 1 if torch.cuda.is_available() else 0):
        train(0)
    train(seconds / 4)
    all_warm.wait(_BARRIER_SECONDS)
    started = time.perf_counter()
    return train(seconds) / (time.perf_counter() - started)


def steps_a_second(contender: Contender, runs: int, seconds: float, threads: int | None = None) -> float:
    """Summed over `runs` runs at once, which by default share the cores evenly. Warming up is left out."""
    with _CONTEXT.Manager() as manager, ProcessPoolExecutor(runs, _CONTEXT) as pool:
        arguments = (contender, threads or max(1, CORES // runs), seconds, manager.Barrier(runs))
        return sum(each.result() for each in [pool.submit(_rate, *arguments) for _ in range(runs)])
