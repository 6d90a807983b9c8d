"""The share of a sweep's core time that is not training steps. Give it a sweep that has not started.

python -m benchmarks.overhead --out DIR [other flags of `uda-sweep run`]
"""

import argparse
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

from sweeps.execution.resources import local_cores
from sweeps.record.store import Record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--out", type=Path, required=True)
    asked, flags = parser.parse_known_args()
    if asked.out.exists():
        parser.error(f"{asked.out} exists")
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, Path(__file__).parents[1] / "sweeps/run.py", "--out", asked.out, *flags], check=True
    )
    wall = time.perf_counter() - started

    runs = Record(asked.out).runs.values()
    in_runs = sum(run.seconds for run in runs)
    in_steps = sum(
        (stop - start) * evaluation.step_seconds
        for run in runs
        for (start, stop), evaluation in zip(
            pairwise([0, *(each.step for each in run.evaluations)]), run.evaluations, strict=True
        )
    )
    available = wall * local_cores()
    print(f"\n{wall:.0f} s on {local_cores()} cores. Not training steps: {1 - in_steps / available:.1%}")
    print(f"  evaluation and scores {(in_runs - in_steps) / available:.1%}")
    print(f"  start-up, Ray, checkpoints, idle cores and the report {1 - in_runs / available:.1%}")


if __name__ == "__main__":
    main()
