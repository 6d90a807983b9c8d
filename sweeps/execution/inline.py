"""Running a sweep in this process, one job after another, without Ray."""

from sweeps.execution.coordinator import Coordinator
from sweeps.execution.worker import do_job
from uda_core.training.device import best_device
from uda_core.training.process import configure_process


def run_inline(coordinator: Coordinator, threads: int) -> None:
    configure_process(threads)
    while coordinator.has_work():
        job = coordinator.take()
        for message in do_job(job, best_device()):
            coordinator.receive(job.key, message)
