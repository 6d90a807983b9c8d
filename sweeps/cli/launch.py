"""`run` and `train`: plan, prepare, execute, report."""

import shlex
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch

from sweeps.cli.live import LiveView
from sweeps.cli.summary import show_plan, show_status
from sweeps.cli.terminal import Interrupted, catch_stop_signals, console, duration
from sweeps.execution.coordinator import Coordinator
from sweeps.execution.inline import run_inline
from sweeps.execution.resources import Allocation, Limits, allocate, local_cores
from sweeps.execution.startup import joined_ray, local_ray
from sweeps.record.opening import default_folder, open_for_writing, reconcile
from sweeps.record.store import Record
from sweeps.reports.outputs import write_outputs
from sweeps.reports.tracking.project import Project
from sweeps.reports.tracking.publisher import publishing
from sweeps.spaces.planning import make_plan
from sweeps.spaces.schema import Space
from uda_core.data.prepared import PreparedTask
from uda_core.errors import InputError

_SPACE_FLAGS = ("dataset", "tasks", "backbone", "frozen", "steps", "samples", "seeds", "recipe")
# After a sweep, W&B gets half a minute or a twentieth of the sweep's time, as long as it makes progress.
_WANDB_SECONDS, _WANDB_SHARE, _WANDB_PATIENCE = 30, 0.05, 15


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
        assigned = {}
        for assignment in given["assignments"] or ():
            key, equals, value = (part.strip() for part in assignment.partition("="))
            if not equals:
                raise InputError(f"--set takes KEY=VALUE, not {assignment!r}")
            if key in _SPACE_FLAGS:
                raise InputError(f"{key} has a flag of its own: --{key}")
            assigned[key] = value
        return cls(
            flags={name: given.get(name) for name in _SPACE_FLAGS},
            assigned=assigned,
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
    planned = make_plan(name, space, request.flags, request.assigned, request.data_root)
    folder = request.out or default_folder(planned.plan)
    plan = reconcile(folder, planned.plan, accept_code_change=request.accept_code_change).plan
    allocation = None
    if limits and not limits.address:
        allocation = allocate(plan, limits, cores=local_cores(), gpus=torch.cuda.device_count())
    show_plan(plan, folder, allocation, in_full=request.dry_run)
    if request.dry_run:
        return 0

    with ExitStack() as tracking:
        publisher = tracking.enter_context(publishing(request.wandb)) if request.wandb else None
        tasks = planned.prepare()
        with open_for_writing(
            folder, planned, request.command, accept_code_change=request.accept_code_change
        ) as record:
            if publisher:
                tracking.enter_context(publisher.following(record))
            try:
                _execute(record, tasks, limits, allocation)
            except Interrupted:
                console.print(f"Stopped. Finished work is kept in {folder}; to resume:\n  {request.command}")
                raise
            write_outputs(record)
        console.print(f"Finished in {duration(time.monotonic() - started)}.\n")
        show_status(record)
        if publisher:
            limit = max(_WANDB_SECONDS, _WANDB_SHARE * (time.monotonic() - started))
            publisher.finish(record, patience=_WANDB_PATIENCE, limit=limit)
    return 1 if any(run.failure for run in record.runs.values()) else 0


def _execute(
    record: Record, tasks: list[PreparedTask], limits: Limits | None, allocation: Allocation | None
) -> None:
    with ExitStack() as stack:
        view = stack.enter_context(LiveView(record))
        coordinator = Coordinator(record, tasks, [view.update])
        if coordinator.has_work():
            _run_on_ray(coordinator, limits, allocation) if limits else run_inline(coordinator)
        coordinator.conclude()


def _run_on_ray(coordinator: Coordinator, limits: Limits, allocation: Allocation | None) -> None:
    with joined_ray(limits.address) if limits.address else local_ray(cores=local_cores()):
        # Only now may Ray be imported, and starting it has replaced our signal handlers.
        import ray

        from sweeps.execution.tuner import run_on_tune

        catch_stop_signals()
        if allocation is None:
            cluster = ray.cluster_resources()
            cores, gpus = int(cluster.get("CPU", 0)), int(cluster.get("GPU", 0))
            allocation = allocate(coordinator.record.plan, limits, cores=cores, gpus=gpus)
        run_on_tune(coordinator, allocation)
