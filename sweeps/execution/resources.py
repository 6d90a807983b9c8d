"""Sharing cores and GPUs between runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from joblib import cpu_count

from sweeps.spaces.plan import Plan
from uda_core.errors import InputError

# Beyond this, processes only take turns on the GPU.
_MOST_RUNS_PER_GPU = 8
_CUDA_CONTEXT_BYTES = 700 << 20
# Evaluation, fragmentation and other candidates may all need more than the step that was measured.
_MEMORY_HEADROOM = 1.3
_RAY_RESOURCE_UNITS = 10_000


@dataclass(frozen=True)
class Limits:
    """What the user asked for."""

    max_concurrent: int | None = None
    trials_per_gpu: int | None = None
    address: str | None = None


@dataclass(frozen=True)
class Machines:
    """`count` machines of one kind."""

    cores: int
    gpus: int
    count: int = 1


@dataclass(frozen=True)
class Allocation:
    most_runs: int
    """The limit that the user or the sweep's size sets, whatever the machines."""
    threads: int
    runs_per_gpu: int = 0
    """0 for runs on the CPU."""

    @property
    def gpu_share(self) -> float:
        """Rounded down, so that `runs_per_gpu` shares fit."""
        return _RAY_RESOURCE_UNITS // self.runs_per_gpu / _RAY_RESOURCE_UNITS if self.runs_per_gpu else 0

    def places(self, machines: Sequence[Machines]) -> int:
        """How many runs can be training at once on these machines."""
        fitting = 0
        for each in machines:
            by_cores, by_gpus = each.cores // self.threads, each.gpus * self.runs_per_gpu
            fitting += each.count * (min(by_cores, by_gpus) if self.runs_per_gpu else by_cores)
        return min(self.most_runs, fitting)

    def speed(self, machines: Sequence[Machines]) -> int:
        """Beside one run alone. Runs that share a GPU take turns on it, so they count as one."""
        return max(1, replace(self, runs_per_gpu=min(1, self.runs_per_gpu)).places(machines))

    def with_larger_share(self) -> Allocation:
        return replace(self, runs_per_gpu=self.runs_per_gpu // 2)

    def describe(self, machines: Sequence[Machines]) -> str:
        threads = "1 thread" if self.threads == 1 else f"{self.threads} threads"
        gpu = {0: "", 1: " and a GPU"}.get(self.runs_per_gpu, f" and 1/{self.runs_per_gpu} of a GPU")
        return f"{self.places(machines)} at once, each with {threads}{gpu}"


def local_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    return int(cpu_count())


def fine_tunes(plan: Plan) -> bool:
    return any(
        spec.kind == "pixels" and spec.backbone and spec.backbone.is_fine_tuned for spec in plan.inputs
    )


def check_request(limits: Limits, machines: Sequence[Machines]) -> None:
    """Refuse what these machines could never meet. Ray would wait for ever."""
    if not any(each.cores and each.count for each in machines):
        raise InputError("the cluster has no node with a free CPU, and cannot start one")
    if limits.trials_per_gpu and not has_gpus(machines):
        raise InputError("--trials-per-gpu was given, but there is no GPU")


def has_gpus(machines: Sequence[Machines]) -> bool:
    return any(each.cores and each.gpus and each.count for each in machines)


def runs_that_fit(peak_bytes: int, gpu_bytes: int) -> int:
    return max(
        1, min(_MOST_RUNS_PER_GPU, int(gpu_bytes / (_MEMORY_HEADROOM * peak_bytes + _CUDA_CONTEXT_BYTES)))
    )


def allocate(
    plan: Plan, limits: Limits, machines: Sequence[Machines], gpu_memory: tuple[int, int] | None = None
) -> Allocation:
    """`machines` are all that there can be. `gpu_memory` is a step's peak and the GPU's free bytes."""
    check_request(limits, machines)
    wanted = min(limits.max_concurrent or plan.most_runs_at_once, plan.most_runs_at_once)
    if has_gpus(machines):
        per_gpu = limits.trials_per_gpu or (runs_that_fit(*gpu_memory) if gpu_memory else 1)
        runs = Allocation(wanted, 1, per_gpu).places(machines)
        # Ray fills one GPU before it uses the next. The largest share that still fits spreads the runs out.
        stacked = next(
            count for count in range(1, per_gpu + 1) if Allocation(runs, 1, count).places(machines) == runs
        )
        return Allocation(wanted, 1, stacked)
    if not fine_tunes(plan):
        # A small model gains little from a second thread, and with one its results are the same anywhere.
        return Allocation(wanted, 1)
    # One fine-tuning run takes gigabytes of memory and can use every core, so by default it has a machine.
    usable = [each for each in machines if each.cores and each.count]
    per_machine = math.ceil(wanted / sum(each.count for each in usable)) if limits.max_concurrent else 1
    threads = max(1, min(each.cores for each in usable) // per_machine)
    return Allocation(wanted, threads)
