"""`run` and `train`: plan, prepare, execute, report."""

import logging
import shlex
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from rich.filesize import decimal

from sweeps.cli.live import LiveView
from sweeps.cli.summary import show_plan, show_status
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
    fine_tunes,
    has_gpus,
    local_cores,
)
from sweeps.execution.startup import joined_ray, local_ray
from sweeps.record.opening import default_folder, open_for_writing, reconcile, refuse_if_running
from sweeps.record.store import Record
from sweeps.reports.outputs import write_outputs
from sweeps.reports.tracking.project import Project
from sweeps.reports.tracking.publisher import publishing
from sweeps.spaces.planning import Planned, make_plan
from sweeps.spaces.schema import Space
from uda_core.data.prepared import PreparedTask
from uda_core.errors import InputError
from uda_core.training.cost import Cost, measure_costs
from uda_core.training.machine import best_device, configure_process

log = logging.getLogger(__name__)
_SPACE_FLAGS = ("dataset", "tasks", "backbone", "frozen", "steps", "samples", "seeds", "recipe")
# After a sweep, W&B gets half a minute or a twentieth of the sweep's time, as long as it makes progress.
_WANDB_SECONDS, _WANDB_SHARE, _WANDB_PATIENCE = 30, 0.05, 15


def parse_assignments(assignments: Sequence[str]) -> dict[str, str]:
    assigned = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}")
        if key in _SPACE_FLAGS:
            raise InputError(f"{key} has a flag of its own: --{key}")
        assigned[key] = value
    return assigned


@dataclass(frozen=True)
class Request:
    flags: dict[str, object]
    assigned: dict[str, str]
    data_root: Path | None
    out: Path | None
    wandb: Project | None
    dry_run: bool
    accept_code_change: bool
    command: str

    @classmethod
    def from_flags(cls, given: Mapping[str, Any], arguments: Sequence[str]) -> Self:
        return cls(
            flags={name: given.get(name) for name in _SPACE_FLAGS},
            assigned=parse_assignments(given["assignments"] or ()),
            data_root=Path(given["data_root"]) if given["data_root"] else None,
            out=Path(given["out"]).expanduser() if given["out"] else None,
            wandb=None if given["wandb"] is None else Project.parse(given["wandb"]),
            dry_run=given["dry_run"],
            accept_code_change=given["accept_code_change"],
            command=shlex.join(["uda-sweep", *arguments]),
        )


def launch(name: str, space: Space, request: Request, limits: Limits | None) -> int:
    """Without `limits`, train in this process. Returns the exit status."""
    started = time.monotonic()
    planned = make_plan(
        name, space, request.flags, request.assigned, request.data_root, download=not request.dry_run
    )
    folder = request.out or default_folder(planned.plan)
    plan = reconcile(folder, planned.plan, accept_code_change=request.accept_code_change).plan
    on_this_machine = not (limits and limits.address)
    if on_this_machine:
        check_request(limits or Limits(), _this_machine())
    show_plan(plan, folder, in_full=request.dry_run)
    if on_this_machine and fine_tunes(plan) and not has_gpus(_this_machine()):
        log.warning(
            "there is no GPU, and fine-tuning a ResNet-50 on a CPU takes days; with --frozen it takes minutes"
        )
    if request.dry_run:
        return 0

    refuse_if_running(folder)
    with ExitStack() as tracking:
        publisher = tracking.enter_context(publishing(request.wandb)) if request.wandb else None
        with ExitStack() as running:
            if limits and limits.address:
                running.enter_context(joined_ray(limits.address))
                catch_stop_signals()
                tasks = _prepare_on_cluster(planned, limits)
            else:
                tasks = planned.prepare()
            record = running.enter_context(
                open_for_writing(
                    folder, planned, request.command, accept_code_change=request.accept_code_change
                )
            )
            if publisher:
                tracking.enter_context(publisher.following(record))
            try:
                _execute(record, tasks, limits)
            except BaseException:
                console.print(f"Stopped. Finished work is kept in {folder}; to resume:\n  {request.command}")
                raise
            write_outputs(record)
        console.print(f"Finished in {duration(time.monotonic() - started)}.\n")
        show_status(record)
        if publisher:
            limit = max(_WANDB_SECONDS, _WANDB_SHARE * (time.monotonic() - started))
            publisher.finish(record, patience=_WANDB_PATIENCE, limit=limit)
    runs = record.runs.values()
    return 0 if any(map(record.is_done, runs)) and not any(run.failure for run in runs) else 1


def _this_machine() -> list[Machines]:
    return [Machines(local_cores(), torch.cuda.device_count())]


def _prepare_on_cluster(planned: Planned, limits: Limits) -> list[PreparedTask]:
    from sweeps.execution.cluster import extractor_on_a_gpu, possible_machines

    machines = possible_machines()
    check_request(limits, machines)
    return planned.prepare(extractor_on_a_gpu) if has_gpus(machines) else planned.prepare()


def _execute(record: Record, tasks: list[PreparedTask], limits: Limits | None) -> None:
    with LiveView(record) as view:
        coordinator = Coordinator(record, tasks, [view.update, stop_if_interrupted])
        if coordinator.has_work():
            _run_on_ray(coordinator, limits) if limits else _run_here(coordinator)
        coordinator.conclude()


def _run_here(coordinator: Coordinator) -> None:
    machines = _this_machine()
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
