"""How long every command and every method's step takes, at a usual size and at ten times that.

python -m benchmarks.commands [commands|methods]
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks import material
from benchmarks.search import timed
from benchmarks.timing import hardware
from sweeps.spaces.planning import prepare_run
from uda_core.methods.registry import METHODS
from uda_core.training.process import configure_process
from uda_core.training.trainer import Trainer

_ROWS, _IMAGES, _TEXTS, _SEEDS = 2000, 1000, 300, 2
_WARMING_STEPS, _TIMED_STEPS = 3, 40
_COMMAND = ("-c", "from sweeps.cli.app import main; main()")
_FIT_AND_PREDICT = """
import sys, timeit, numpy, sweeps
source, target = (numpy.load(f"{sys.argv[1]}/{name}.npz") for name in ("source", "target"))
rows = target["features"]
adapter = sweeps.Adapter().fit(source["features"], source["labels"], rows)
adapter.predict(rows)
print(1000 * min(timeit.repeat(lambda: adapter.predict(rows[:1]), number=1, repeat=200)))
"""


def command_lines(folder: Path, times: int) -> Iterator[tuple[str, tuple[object, ...]]]:
    """With `times` as many rows, images and runs. Each command leaves what the next ones need."""
    tables = material.write_features(folder / "tables", times * _ROWS)
    pictures = material.write_pictures(folder / "pictures", times * _IMAGES, side=96)
    on_tables = ("--dataset", tables, "--tasks", "source:target")
    on_pictures = ("--dataset", pictures, "--tasks", "source:target", "--backbone", "dtn")
    sweep, trained = folder / "sweep", folder / "trained"
    grid = ("run", "--space", "emixnet_table5", *on_tables, "--steps", 8, "--set", "evaluations=1")
    grid += ("--seeds", times * _SEEDS, "--out", sweep)
    yield "--help", ("--help",)
    yield "run --dry-run", (*grid, "--dry-run")
    yield "data, tables", ("data", *on_tables)
    yield "data, images", ("data", *on_pictures)
    yield (
        "train, images",
        ("train", "--method", "dada", *on_pictures, "--steps", 8, "--set", "evaluations=1", "--out", trained),
    )
    yield "run, a grid", grid
    yield "resuming it", grid
    yield "status", ("status", sweep)
    yield "report", ("report", sweep)
    yield "select", ("select", sweep)
    yield "publish, offline", ("publish", sweep, "--wandb", "benchmark")
    yield "export", ("export", sweep, "--out", folder / "model")
    yield "predict, table", ("predict", folder / "model", tables / "target.npz", "--out", folder / "rows.csv")
    yield "export, images", ("export", trained, "--out", folder / "net")
    yield "predict, images", ("predict", folder / "net", pictures / "target", "--out", folder / "images.csv")

    narrow = material.write_features(folder / "narrow", times * _ROWS, width=128)
    texts, auto = material.write_texts(folder / "texts", times * _TEXTS), folder / "auto"
    run_auto = ("run", "--space", "auto", "--tasks", "source:target")
    yield "auto, tables", (*run_auto, "--dataset", narrow, "--out", auto)
    yield "label", ("label", auto)
    yield "export, auto", ("export", auto, "--out", folder / "pool")
    yield "export --onnx", ("export", auto, "--out", folder / "pool", "--onnx")
    yield "evaluate", ("evaluate", folder / "pool", narrow / "target.npz")
    yield "auto, texts", (*run_auto, "--dataset", texts, "--out", folder / "auto-texts")


def time_commands(folder: Path) -> None:
    os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", WANDB_X_DISABLE_STATS="true")
    print(f"seconds{'':13}usual   10× rows, images and runs")
    sizes = (command_lines(folder / str(times), times) for times in (1, 10))
    for (title, usual), (_, large) in zip(*sizes, strict=True):
        print(f"{title:18}{timed(*_COMMAND, *usual)[0]:7.1f}{timed(*_COMMAND, *large)[0]:7.1f}", flush=True)
    os.environ["UDA_CACHE_DIR"] = str(folder / "cold-cache")
    fits = [timed("-c", _FIT_AND_PREDICT, folder / str(times) / "narrow") for times in (1, 10)]
    print(f"{'Adapter':18}" + "".join(f"{seconds:7.1f}" for seconds, _ in fits))
    print(f"{'  one row, in ms':18}" + "".join(f"{float(printed.split()[-1]):7.1f}" for _, printed in fits))


def time_methods(folder: Path) -> None:
    configure_process(threads=1)
    sizes = {"usual": (1, 1), "10× rows": (10, 1), "10× classes": (1, 10)}
    tables = [
        material.write_features(folder / title, rows * _ROWS, classes=classes * material.OFFICE_CLASSES)
        for title, (rows, classes) in sizes.items()
    ]
    print(f"{'ms a step':18}" + "".join(f"{title:>13}" for title in sizes))
    for name in METHODS:
        print(f"{name:18}", end="")
        for table in tables:
            run = prepare_run(name, dataset=str(table), tasks="source:target", recipe="paper", evaluations=1)
            trainer = Trainer(run, torch.device("cpu"))
            trainer.advance(_WARMING_STEPS)
            result = trainer.advance(_WARMING_STEPS + _TIMED_STEPS, seconds=1)
            print(f"{1000 * result.seconds / (result.step - _WARMING_STEPS):13.1f}", end="")
        print(flush=True)


def main() -> None:
    parts = {"commands": time_commands, "methods": time_methods}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    chosen = parser.parse_args().part
    print(hardware())
    with material.scratch_folder() as folder:
        for name in [chosen] if chosen else parts:
            parts[name](folder / name)


if __name__ == "__main__":
    main()
