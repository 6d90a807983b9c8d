"""The one flow of a sweep: plan, prepare, open, execute, report. It emits events, and prints nothing.

It sets thread limits and starts Ray, so it needs a process to itself. `sweeps.run_sweep` gives it one.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from sweeps import events
from sweeps.execution import placing
from sweeps.execution.coordinator import Coordinator
from sweeps.execution.pictures import draw_pictures
from sweeps.execution.resources import Limits
from sweeps.execution.startup import joined_ray
from sweeps.record.opening import default_folder, open_for_writing, reconcile, refuse_if_running
from sweeps.record.schema import HEADER
from sweeps.record.store import Record, read_header
from sweeps.record.versions import with_versions
from sweeps.reports.outputs import write_outputs
from sweeps.request import Request
from sweeps.spaces.planning import make_plan
from uda_core.datasets.task import describe_domains


def sweep(request: Request, observers: Sequence[events.Observer] = ()) -> Record | None:
    """Run or resume what `request` asks for. A dry run has no record."""
    started = time.monotonic()
    limits = Limits(request.max_concurrent, request.trials_per_gpu, request.address)

    def emit(event: events.Event) -> None:
        for observer in observers:
            observer(event)

    asked = (request.name, request.space, request.space_flags, request.assigned, request.data_root)
    planned = make_plan(*asked, download=not request.dry_run)
    folder = request.out or default_folder(planned)
    accept = request.accept_code_change
    if (folder / HEADER).exists():
        planned = with_versions(planned, read_header(folder), accept_code_change=accept)
    plan = reconcile(folder, planned, accept_code_change=accept)
    planned = replace(planned, plan=plan)
    if not limits.address:
        placing.check_this_machine(plan, limits)
    emit(events.PlanMade(plan, folder, describe_domains(planned.tasks)))
    if request.dry_run:
        return None

    refuse_if_running(folder)
    emit(events.Preparing())
    with ExitStack() as held:
        if limits.address:
            held.enter_context(joined_ray(limits.address))
        prepared = placing.prepare_data(planned, limits)
        # This checks the folder again, under its lock.
        opening = open_for_writing(folder, prepared, request.command, accept_code_change=accept)
        record = held.enter_context(opening)
        emit(events.RecordOpened(record))
        try:
            coordinator = Coordinator(record, prepared, emit)
            held.enter_context(coordinator.health.watching())
            if coordinator.has_work() and request.uses_ray:
                placing.run_on_ray(coordinator, limits, emit)
            elif coordinator.has_work():
                placing.run_here(coordinator, emit)
            coordinator.conclude()
            try:
                draw_pictures(coordinator)
            finally:
                write_outputs(record)
        except BaseException:
            emit(events.Stopped(folder))
            raise
    emit(events.Finished(record, time.monotonic() - started))
    return record
