"""Running a sweep in this process, one segment after another, without Ray."""

from sweeps.execution.coordinator import Coordinator
from sweeps.execution.worker import deliveries
from uda_core.training.machine import best_device, configure_process


def run_inline(coordinator: Coordinator, threads: int) -> None:
    configure_process(threads)
    while coordinator.has_work():
        key, assignment = coordinator.take()
        for message in deliveries(assignment, best_device()):
            coordinator.receive(key, message)
