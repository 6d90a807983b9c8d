"""Running a sweep in this process, one segment after another, without Ray."""

from sweeps.execution.coordinator import Coordinator
from sweeps.execution.resources import local_cores, threads_per_run
from sweeps.execution.worker import deliveries
from uda_core.training.machine import best_device, configure_process


def run_inline(coordinator: Coordinator) -> None:
    configure_process(threads_per_run(coordinator.record.plan, local_cores(), runs_at_once=1))
    while coordinator.has_work():
        key, assignment = coordinator.take()
        for message in deliveries(assignment, best_device()):
            coordinator.receive(key, message)
