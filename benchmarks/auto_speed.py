"""`auto` on tables beside a label-free search with skada, each from launch to its answer.

python -m benchmarks.auto_speed --data-root DIR
"""

import argparse
from pathlib import Path

from benchmarks import material
from benchmarks.search import selected_accuracy, timed
from benchmarks.shifts.tasks import SHIFTS, write_task
from benchmarks.timing import hardware

TABLES = ("heart_disease", "rna_mix", "surf", "spoken_digits", "myo_emg", "gas_drift", "reuters")


def compare(title: str, task: Path) -> None:
    """Ours starts from a cold cache, and also writes its record and report."""
    out = task.with_name(f"{task.name}-out")
    flags = ("--space", "auto", "--dataset", task, "--tasks", "source:target", "--out", out)
    seconds, _ = timed("sweeps/run.py", *flags, cache=out.with_suffix(".cache"))
    theirs, printed = timed("-m", "benchmarks.skada_search", task)
    figures = (seconds, selected_accuracy(out), theirs, float(printed.split()[-1]))
    print(f"{title:16}" + "".join(f"{each:10.1f}" for each in figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-root", type=Path, required=True)
    data_root = parser.parse_args().data_root
    print(f"{hardware()}\n{'':16}   auto: s  accuracy  skada: s  accuracy")
    with material.scratch_folder() as folder:
        for name in TABLES:
            first = next(shift for shift in SHIFTS if shift.dataset == name)
            compare(name, write_task(first, data_root, folder / name))
        compare("10,000 made rows", material.write_features(folder / "large", 10_000, width=384))


if __name__ == "__main__":
    main()
