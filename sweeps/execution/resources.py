"""Sharing cores and GPUs between runs."""

import math
from dataclasses import dataclass

from joblib import cpu_count

from sweeps.spaces.plan import Plan
from uda_core.errors import InputError

_SMALL_RUNS_PER_GPU = 4
_RAY_RESOURCE_UNITS = 10_000


@dataclass(frozen=True)
class Limits:
    """What the user asked for."""

    max_concurrent: int | None = None
    trials_per_gpu: int | None = None
    address: str | None = None


@dataclass(frozen=True)
class Allocation:
    runs_at_once: int
    threads: int
    gpu_share: float

    def __str__(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return f"{self.runs_at_once} at once, each with {threads}" + (
            f" and {self.gpu_share:.2g} of a GPU" if self.gpu_share else ""
        )


def local_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    return int(cpu_count())


def _fine_tunes(plan: Plan) -> bool:
    return plan.tasks[0].backbone.mode == "finetune"


def threads_per_run(plan: Plan, cores: int, runs_at_once: int) -> int:
    """A small model gains little from a second thread, and with one its results are the same anywhere."""
    return max(1, cores // runs_at_once) if _fine_tunes(plan) else 1


def allocate(plan: Plan, limits: Limits, *, cores: int, gpus: int) -> Allocation:
    if limits.trials_per_gpu and not gpus:
        raise InputError("--trials-per-gpu was given, but there is no GPU")
    if gpus:
        per_gpu = limits.trials_per_gpu or (1 if _fine_tunes(plan) else _SMALL_RUNS_PER_GPU)
        runs = min(gpus * per_gpu, cores, limits.max_concurrent or cores)
        # Ray fills one GPU before it uses the next, so a share is as large as the runs allow.
        stacked = math.ceil(runs / gpus)
        return Allocation(runs, 1, _RAY_RESOURCE_UNITS // stacked / _RAY_RESOURCE_UNITS)
    # One fine-tuning run takes gigabytes of memory, and can use every core.
    runs = min(cores, limits.max_concurrent or (1 if _fine_tunes(plan) else cores))
    return Allocation(runs, threads_per_run(plan, cores, runs), 0)
