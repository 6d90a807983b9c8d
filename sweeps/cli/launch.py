"""`run` and `train`: plan, prepare, execute, report."""

import logging
import shlex
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from sweeps.cli.executing import execute, prepare_on_cluster, this_machine
from sweeps.cli.summary import show_plan, show_status
from sweeps.cli.terminal import catch_stop_signals, console, duration
from sweeps.execution.resources import (
    Limits,
    check_request,
    fine_tunes,
    has_gpus,
)
from sweeps.execution.startup import joined_ray
from sweeps.record.opening import default_folder, open_for_writing, reconcile, refuse_if_running
from sweeps.reports.outputs import write_outputs
from sweeps.reports.tracking.project import Project
from sweeps.reports.tracking.publisher import publishing
from sweeps.spaces.planning import make_plan
from sweeps.spaces.schema import Space
from uda_core.errors import InputError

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
        check_request(limits or Limits(), this_machine())
    show_plan(plan, folder, in_full=request.dry_run)
    if on_this_machine and fine_tunes(plan) and not has_gpus(this_machine()):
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
                tasks = prepare_on_cluster(planned, limits)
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
                execute(record, tasks, limits)
            except BaseException:
                console.print(f"Stopped. Finished work is kept in {folder}; to resume:\n  {request.command}")
                raise
            write_outputs(record)
        console.print(f"Finished in {duration(time.monotonic() - started)}.\n")
        show_status(record)
        if publisher:
            limit = max(_WANDB_SECONDS, _WANDB_SHARE * (time.monotonic() - started))
            publisher.finish(record, patience=_WANDB_PATIENCE, limit=limit)
    return 0 if any(map(record.is_done, record.runs.values())) and not record.failed_runs() else 1
