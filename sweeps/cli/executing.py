"""Putting a sweep on its machines: this process, a private Ray, or a cluster."""

from contextlib import nullcontext

import torch
from rich.filesize import decimal

from sweeps.cli.live import LiveView
from sweeps.cli.terminal import catch_stop_signals, console, duration, stop_if_interrupted
from sweeps.execution.coordinator import Coordinator
from sweeps.execution.forecast import forecast, runs_to_measure
from sweeps.execution.inline import run_inline
from sweeps.execution.resources import (
    Allocation,
    Limits,
    Machines,
    allocate,
    check_request,
    has_gpus,
    local_cores,
)
from sweeps.execution.startup import local_ray
from sweeps.record.store import Record
from sweeps.spaces.planning import Planned
from uda_core.data.prepared import PreparedTask
from uda_core.training.cost import Cost, measure_costs
from uda_core.training.machine import best_device, configure_process


def this_machine() -> list[Machines]:
    return [Machines(local_cores(), torch.cuda.device_count())]


def prepare_on_cluster(planned: Planned, limits: Limits) -> list[PreparedTask]:
    from sweeps.execution.cluster import extractor_on_a_gpu, possible_machines

    machines = possible_machines()
    check_request(limits, machines)
    return planned.prepare(extractor_on_a_gpu) if has_gpus(machines) else planned.prepare()


def execute(record: Record, tasks: list[PreparedTask], limits: Limits | None) -> None:
    with LiveView(record) as view:
        coordinator = Coordinator(record, tasks, [view.update, stop_if_interrupted])
        if coordinator.has_work():
            _run_on_ray(coordinator, limits) if limits else _run_here(coordinator)
        coordinator.conclude()


def _run_here(coordinator: Coordinator) -> None:
    machines = this_machine()
    allocation = allocate(coordinator.record.plan, Limits(max_concurrent=1), machines)
    _show_forecast(coordinator, allocation, machines, costs=None)
    run_inline(coordinator, allocation.threads)


def _run_on_ray(coordinator: Coordinator, limits: Limits) -> None:
    with nullcontext() if limits.address else local_ray(cores=local_cores()):
        # Only now may Ray be imported, and starting it has replaced our signal handlers.
        from sweeps.execution.cluster import costs_on_a_gpu, possible_machines
        from sweeps.execution.tuner import run_on_tune

        catch_stop_signals()
        machines = possible_machines()
        costs = costs_on_a_gpu(runs_to_measure(coordinator)) if has_gpus(machines) else None
        memory = max((cost.gpu_memory for cost in costs or () if cost.gpu_memory), default=None)
        allocation = allocate(coordinator.record.plan, limits, machines, memory)
        _show_forecast(coordinator, allocation, machines, costs)
        run_on_tune(coordinator, allocation)


def _show_forecast(
    coordinator: Coordinator, allocation: Allocation, machines: list[Machines], costs: list[Cost] | None
) -> None:
    """Without `costs` from a worker, they are measured in this process."""
    if costs is None:
        configure_process(min(allocation.threads, local_cores()))
        costs = measure_costs(runs_to_measure(coordinator), best_device())
    expected = forecast(coordinator, costs, allocation.places(machines))
    estimate = (
        f" Expect about {duration(expected.seconds)} and {decimal(expected.disk_bytes)} of disk."
        if expected
        else ""
    )
    console.print(f"Running {allocation.describe(machines)}.{estimate}")
