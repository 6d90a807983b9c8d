"""The papers' three ablations on several datasets, as a table of differences from each reference arm.

python -m benchmarks.ablations --data-root DIR --out DIR [DATASET ...] [--spaces SPACE ...]

The same command resumes. It trains one run at a time, so give each core its own datasets or spaces.
"""

import argparse
from pathlib import Path

from sweeps.reports.comparison import ComparedArm, Comparison
from sweeps.reports.results import Results
from sweeps.request import Request
from sweeps.sweep import sweep

SPACES = ("emixnet_table5", "dada_table5", "dada_table6")
FLAGS: dict[str, dict[str, object]] = {
    "digits": {"tasks": "M:U,U:M", "steps": 1000},
    "pacs": {"tasks": "photo:sketch,photo:art_painting", "frozen": True},
    "surf": {"tasks": "amazon:webcam,caltech10:dslr"},
    "spoken_digits": {"tasks": "george:lucas,jackson:nicolas"},
    "gas_drift": {"tasks": "batch1:batch6,batch2:batch9"},
    "myo_emg": {"tasks": "male0:female0,female1:male2"},
}


def ablation(space: str, dataset: str, data_root: Path, out: Path) -> Comparison:
    folder = data_root / "shifts" / dataset
    data = {"dataset": str(folder)} if folder.is_dir() else {"dataset": dataset, "data_root": data_root}
    flags = {"space": space, "out": out / f"{space}-{dataset}", "set": ["evaluations=1"], "uses_ray": False}
    record = sweep(Request.from_flags(flags | data | FLAGS[dataset], "python -m benchmarks.ablations"))
    assert record
    return Comparison(Results(record))


def cell(table: Comparison, arm: ComparedArm) -> str:
    """The reference's accuracy, or another arm's difference from it: in bold if that is beyond doubt."""
    if arm.name not in table.references and arm.average.mean is not None:
        return f"*{arm.average.mean:.1f}*"
    if not (difference := table.difference(arm)):
        return "diverged"
    text = f"{difference.mean:+.1f} ± {difference.margin:.1f}"
    return f"**{text}**" if difference.sign else text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("datasets", nargs="*", default=list(FLAGS))
    parser.add_argument("--spaces", nargs="+", default=SPACES)
    parser.add_argument("--data-root", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    for space in given.spaces:
        tables = [ablation(space, each, given.data_root, given.out) for each in given.datasets]
        print("", f"`{space}`", *given.datasets, "", sep=" | ")
        for arms in zip(*(table.arms for table in tables), strict=True):
            print("", arms[0].name, *map(cell, tables, arms), "", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
