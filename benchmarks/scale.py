"""What a sweep of many tiny runs costs its driver, its workers and its report.

python -m benchmarks.scale [--runs 2000] [--steps 2] [--search]
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks import material
from sweeps.events import RunCommitted
from sweeps.execution.coordinator import Coordinator
from sweeps.execution.resources import Allocation, local_cores
from sweeps.execution.startup import local_ray
from sweeps.record.opening import open_for_writing
from sweeps.record.store import Record
from sweeps.reports.outputs import write_outputs
from sweeps.spaces.planning import make_plan
from sweeps.spaces.runs import prepare_plan
from sweeps.spaces.schema import Space

ARMS, TASKS, PARTS = 5, 2, 5


def write_noise(folder: Path) -> None:
    random = np.random.default_rng(0)
    for path in (
        folder / domain / label / f"{copy}.png" for domain in "ab" for label in "xyz" for copy in range(10)
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(256, size=(28, 28), dtype=np.uint8)).save(path)


class Meter:
    """Prints the cost of jobs, a fifth as many as the runs at a time."""

    def __init__(self, runs: int, slots: int) -> None:
        self.part, self.slots = runs // PARTS, slots
        self.runs, self.training = 0, 0.0
        self.since = (0, 0.0, 0.0)
        print("ended  driver CPU each    slots busy   driver memory   worker memory")

    def __call__(self, event: RunCommitted) -> None:
        self.runs += 1
        self.training += event.run.commits[-1].seconds
        if self.runs > 1 and self.runs % self.part:
            return
        if self.runs > 1:
            runs, wall, cpu = self.since
            driver = psutil.Process()
            workers = [
                each
                for each in driver.children(recursive=True)
                if "UdaTrainable" in each.name() + str(each.cmdline())
            ]
            print(
                f"{self.runs:4}   {1000 * (time.process_time() - cpu) / (self.runs - runs):13.0f} ms"
                f"   {self.training / (time.monotonic() - wall) / self.slots:10.0%}"
                f"   {driver.memory_info().rss >> 20:10} MB"
                f"   {max((each.memory_info().rss >> 20 for each in workers), default=0):10} MB",
                file=sys.__stdout__,  # Tune's own printing is redirected while it runs.
                flush=True,
            )
        self.since, self.training = (self.runs, time.monotonic(), time.process_time()), 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--search", action="store_true", help="a search of that many runs, not a grid")
    asked = parser.parse_args()
    with material.scratch_folder() as scratch, local_ray(cores=local_cores()):
        from sweeps.execution.tuner import run_on_tune

        data, out = Path(scratch, "data"), Path(scratch, "out")
        write_noise(data)
        arms = [{"name": f"gamma={gamma}", "set": {"gamma": gamma}} for gamma in range(1, ARMS + 1)]
        space = {"method": "mdd", "arms": arms, "dataset": str(data), "backbone": "lenet", "evaluations": 2}
        space |= {"steps": asked.steps, "seeds": asked.runs // ARMS // TASKS, "set": {"batch_size": 4}}
        if asked.search:
            space |= {"arms": [], "seeds": 1, "search": ["gamma", "lr"], "samples": asked.runs // TASKS}
        prepared = prepare_plan(make_plan("scale", Space.parse(space)))
        with open_for_writing(out, prepared, "benchmarks/scale.py", accept_code_change=False) as record:
            coordinator = Coordinator(record, prepared, Meter(asked.runs, local_cores()))
            run_on_tune(coordinator, Allocation(asked.runs, threads=1))
            coordinator.conclude()
        started = time.monotonic()
        write_outputs(Record(out))
        print(
            f"report: {time.monotonic() - started:.1f} s, {(out / 'report.html').stat().st_size / 1e6:.1f} MB"
        )


if __name__ == "__main__":
    main()
