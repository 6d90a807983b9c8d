"""Runs one part of the benchmark, and prints the tables of docs/selection.md for all that is stored.

python -m benchmarks.shifts --data-root DIR [--part auto] [--out runs/shifts] [--only REGEX]

DIR holds Office-31, MNIST and USPS, and the other datasets under `shifts/`. The same command resumes.
Without --data-root it only replays what is stored, which takes a few minutes.
"""

import argparse
import re
from pathlib import Path

from joblib import Parallel, delayed

from benchmarks.shifts.answers import print_calibration, print_labels, print_unseen
from benchmarks.shifts.auto import print_auto
from benchmarks.shifts.parts import PARTS, SEARCHES, Sweep
from benchmarks.shifts.peers import run_peers
from benchmarks.shifts.pools import print_pools
from benchmarks.shifts.searches import print_search
from benchmarks.shifts.tasks import write_task
from sweeps.request import Request
from sweeps.spaces.planning import make_plan
from sweeps.spaces.runs import prepare_plan
from sweeps.sweep import sweep


def run(asked: Sweep, data_root: Path, out: Path) -> str:
    folder = out / asked.shift.name
    data = {"dataset": str(write_task(asked.shift, data_root, folder / "data")), "tasks": "source:target"}
    flags = {"space": asked.space, "out": asked.folder(out), "uses_ray": False, **data, **asked.flags}
    request = Request.from_flags(flags, asked.space)
    if asked.part == "auto" and not (folder / "peers.npz").exists():
        run_peers(prepare_plan(make_plan(asked.space, request.space, data)), folder / "peers.npz")
    if not asked.is_done(out) and not sweep(request).succeeded:
        raise RuntimeError(f"runs failed; see `uda-sweep status {request.out}`")
    return asked.shift.name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data-root", type=Path)
    parser.add_argument("--part", default="auto", choices=PARTS)
    parser.add_argument("--out", type=Path, default=Path("runs/shifts"))
    parser.add_argument("--only", default="", help="only the tasks whose names match this regular expression")
    parser.add_argument("--jobs", type=int, default=-1, help="tasks at once; by default one for each core")
    given = parser.parse_args()
    sweeps = [each for each in PARTS[given.part] if re.search(given.only, each.shift.name)]
    if given.data_root:
        jobs = (delayed(run)(each, given.data_root, given.out) for each in sweeps)
        for name in Parallel(given.jobs, return_as="generator_unordered")(jobs):
            print(f"done: {name}", flush=True)
    done = {part: [each for each in PARTS[part] if each.is_done(given.out)] for part in PARTS}
    print(", ".join(f"{part}: {len(done[part])} of {len(PARTS[part])}" for part in PARTS), "tasks\n")
    if done["auto"]:
        print_auto(done["auto"], given.out)
    if pools := {part: done[part] for part in ("auto", "pools", "lenet") if done[part]}:
        print_pools(pools, given.out)
    for space in SEARCHES:
        if done[space]:
            print_search(done[space], given.out)
    if done["auto"]:
        print_labels(done["auto"], given.out)
    if answered := {part: done[part] for part in ("auto", *SEARCHES, "lenet") if done[part]}:
        print_calibration(answered, given.out)
    if done["unseen"]:
        print_unseen(done["unseen"], given.out)


if __name__ == "__main__":
    main()
