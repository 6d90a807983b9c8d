"""Putting a sweep's work on its machines: this process, a private Ray, or a cluster."""

import logging
import math
import time
from contextlib import nullcontext
from dataclasses import replace

import torch

from sweeps.events import Observer, TrainingStarted
from sweeps.execution.coordinator import Coordinator
from sweeps.execution.forecast import forecast, kinds_of_run, runs_to_measure
from sweeps.execution.resources import (
    Allocation,
    Limits,
    Machines,
    allocate,
    check_request,
    fine_tunes,
    has_gpus,
    local_cores,
)
from sweeps.execution.startup import local_ray
from sweeps.execution.watchdog import stopped_if_stuck
from sweeps.execution.worker import do_job
from sweeps.spaces.plan import Plan
from sweeps.spaces.runs import Planned, Prepared, prepare_plan
from uda_core.lazy import quick_imports
from uda_core.training.cost import Cost, measure_costs
from uda_core.training.device import best_device, local_extractor
from uda_core.training.gpus import working_gpus
from uda_core.training.process import configure_process, speed_up_process

log = logging.getLogger(__name__)
# About what it takes to start Ray and its workers, and to stop them.
_RAY_SECONDS = 11


def check_this_machine(plan: Plan, limits: Limits) -> None:
    check_request(limits, _this_machine())
    _warn_of_slow_fine_tuning(plan, _this_machine())


def _warn_of_slow_fine_tuning(plan: Plan, machines: list[Machines], advice: str = "") -> None:
    if fine_tunes(plan) and not has_gpus(machines):
        log.warning(
            "there is no GPU, and fine-tuning a ResNet-50 on a CPU takes days; with --frozen it takes minutes"
            + advice
        )


def prepare_data(planned: Planned, limits: Limits) -> Prepared:
    """On a cluster, one of its GPUs runs any frozen network."""
    speed_up_process()
    if not limits.address:
        prepared = prepare_plan(planned)
        # The runs will need what extracting features has left in PyTorch's hands.
        torch.cuda.empty_cache()
        return prepared
    from sweeps.execution.cluster import extractor_on_a_gpu, possible_machines

    machines = possible_machines()
    check_request(limits, machines)
    _warn_of_slow_fine_tuning(planned.plan, machines, ". If the cluster can add GPU workers, start one first")
    return prepare_plan(planned, extractor_on_a_gpu if has_gpus(machines) else local_extractor)


def run_here(coordinator: Coordinator, emit: Observer) -> None:
    machines = _this_machine()
    allocation = allocate(coordinator.record.plan, Limits(max_concurrent=1), machines)
    emit(_starting(coordinator, allocation, machines, _costs_here(coordinator, allocation)))
    run_inline(coordinator, allocation.threads)


def run_on_ray(coordinator: Coordinator, limits: Limits, emit: Observer) -> None:
    """Unless that would only delay a short sweep. With an address, this process must have joined already."""
    plan, costs = coordinator.record.plan, None
    if not (limits.address or working_gpus()):
        machines = _this_machine()
        allocation = allocate(plan, limits, machines)
        costs = _watched_costs(coordinator, allocation)
        if not limits.max_concurrent and _ends_sooner_here(coordinator, costs, allocation.places(machines)):
            emit(_starting(coordinator, replace(allocation, most_runs=1), machines, costs))
            # The forecast may be wrong, and then Ray takes the rest.
            run_inline(coordinator, allocation.threads, seconds=3 * _RAY_SECONDS)
            if not coordinator.has_work():
                return
    with nullcontext() if limits.address else local_ray(cores=local_cores(), gpus=len(working_gpus())):
        # Ray may be imported only after it has been isolated.
        with quick_imports():
            from sweeps.execution.cluster import costs_on_a_gpu, possible_machines, remind_of_the_bill
            from sweeps.execution.tuner import run_on_tune

        try:
            machines = possible_machines()
            if has_gpus(machines):
                costs = costs_on_a_gpu(runs_to_measure(coordinator, on_a_gpu=True))
            allocation = allocate(plan, limits, machines, _most_memory(costs or []))
            costs = _watched_costs(coordinator, allocation) if costs is None else costs
            emit(_starting(coordinator, allocation, machines, costs))
            run_on_tune(coordinator, allocation)
        finally:
            remind_of_the_bill()


def _ends_sooner_here(coordinator: Coordinator, costs: list[Cost], places: int) -> bool:
    """A user's code may hang or crash, so it gets a worker. What a resumed search still owes is unknown."""
    is_resumed_search = coordinator.record.plan.searched_arms and coordinator.record.steps_done()
    if is_resumed_search or any(run.has_own_code for run in kinds_of_run(coordinator)):
        return False
    alone = forecast(coordinator, costs, runs_at_once=1, speed=1)
    return alone is not None and alone.seconds < _RAY_SECONDS + alone.seconds / max(2, places)


def _watched_costs(coordinator: Coordinator, allocation: Allocation) -> list[Cost]:
    with stopped_if_stuck():
        return _costs_here(coordinator, allocation)


def _most_memory(costs: list[Cost]) -> tuple[int, int] | None:
    measured = filter(None, (cost.gpu_memory for cost in costs))
    return max(measured, key=lambda each: each[0] / each[1], default=None)


def _costs_here(coordinator: Coordinator, allocation: Allocation) -> list[Cost]:
    configure_process(min(allocation.threads, local_cores()))
    return measure_costs(runs_to_measure(coordinator), best_device())


def _this_machine() -> list[Machines]:
    return [Machines(local_cores(), len(working_gpus()))]


def _starting(
    coordinator: Coordinator, allocation: Allocation, machines: list[Machines], costs: list[Cost]
) -> TrainingStarted:
    expected = forecast(coordinator, costs, allocation.places(machines), allocation.speed(machines))
    return TrainingStarted(allocation.describe(machines), expected)


def run_inline(coordinator: Coordinator, threads: int, seconds: float = math.inf) -> None:
    """One job after another, in this process. None is started after `seconds`."""
    configure_process(threads)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and coordinator.has_work():
        job = coordinator.take()
        for message in do_job(job, best_device):
            coordinator.receive(job.key, message)
