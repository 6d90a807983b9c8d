"""A 32-candidate MDD search on digits, from launch to its winner: ours, stock Tune's, and each in full.

python -m benchmarks.search [--seeds 5]
"""

import argparse
import math
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean

import yaml
from pyarrow import parquet

from benchmarks import material
from benchmarks.stock_tune import CANDIDATES, OPTIONS, RANGES, STEPS, Candidate, shared_keys, write_geometry
from benchmarks.timing import hardware

ROOT = Path(__file__).parents[1]


def timed(*words: object, cache: Path | None = None) -> tuple[float, str]:
    """A Python command's seconds, and what it printed."""
    environment = os.environ | ({"UDA_CACHE_DIR": str(cache)} if cache else {})
    started = time.perf_counter()
    finished = subprocess.run(
        [sys.executable, *map(str, words)], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    if finished.returncode:
        sys.exit(finished.stdout + finished.stderr)
    return time.perf_counter() - started, finished.stdout


def ours(digits: Path, seed: int) -> tuple[float, float]:
    """From a cold cache. It also trains its two references and writes its report, which the peer does not."""
    space = {
        **shared_keys(digits),
        **{"samples": CANDIDATES, "seed": seed, "leaders": 0, "reduction": OPTIONS.reduction},
        "search": {name: {"low": low, "high": high, "log": True} for name, (low, high) in RANGES.items()},
    }
    path, out = digits.with_name("space.yaml"), digits.with_name(f"ours-{seed}")
    path.write_text(yaml.safe_dump(space))
    seconds, _ = timed("sweeps/run.py", "--space", path, "--out", out, cache=out.with_suffix(".cache"))
    return seconds, selected_accuracy(out)


def selected_accuracy(out: Path) -> float:
    (answer,) = (row for row in parquet.read_table(out / "results.parquet").to_pylist() if row["selected"])
    return answer["target_accuracy"]


def stock(digits: Path, seed: int) -> tuple[float, float]:
    seconds, printed = timed("-m", "benchmarks.stock_tune", digits, seed)
    return seconds, float(printed.split()[-1])


def stock_with_our_trainable(digits: Path, seed: int) -> float:
    cache = digits.with_name(f"trainable-{seed}.cache")
    return timed("-m", "benchmarks.stock_tune", digits, seed, "--our-trainable", cache=cache)[0]


def one_in_full(digits: Path) -> float:
    """With the whole machine, at its better number of workers. Every candidate costs the same."""

    def seconds(workers: int) -> float:
        started = time.perf_counter()
        result = Candidate(digits, {"lr": 0.01, "gamma": 2, "eta0": 0.1}, 0, workers).train_to(STEPS)
        return time.perf_counter() - started if result["accuracy"] else math.inf

    return min(map(seconds, (0, 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    print(
        f"{hardware()}\nseed   ours: seconds  accuracy   stock Tune: seconds  accuracy   with our trainable"
    )
    with material.scratch_folder() as folder:
        digits, rows = material.write_digits(folder / "digits"), []
        write_geometry(digits)
        for seed in seeds:
            rows.append((*ours(digits, seed), *stock(digits, seed), stock_with_our_trainable(digits, seed)))
            print("{:4}{:16.1f}{:10.1f}{:22.1f}{:10.1f}{:21.1f}".format(seed, *rows[-1]), flush=True)
        means = [fmean(column) for column in zip(*rows, strict=True)]
        print("mean{:16.1f}{:10.1f}{:22.1f}{:10.1f}{:21.1f}".format(*means))
        in_full = CANDIDATES * one_in_full(digits)
    print(f"{means[2] / means[0]:.1f}× stock Tune, and {means[4] / means[0]:.2f}× that with our trainable")
    print(f"{in_full / means[0]:.1f}× each in full, in turn ({in_full:.0f} s: one run × {CANDIDATES})")


if __name__ == "__main__":
    main()
