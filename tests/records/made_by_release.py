"""Fills the working folder with sweeps and models. It runs under the code of a release, not today's.

Each record holds the tables that the release wrote and, beside it, what the release printed and predicted.
"""

import errno
import json
import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np

import uda_core
from tests.support.commands import uda_sweep
from tests.support.images import write_domains
from tests.support.manual import python_blocks
from tests.support.tables import named_columns, write_table

METHODS = (
    "source_only dan dann cdan symnets mdd jan rtn mada adda mcd swd minent bnm afn gvb tsa mcc emixnet dada"
)
SHORT = "--steps 8 --set batch_size=4 --set evaluations=2"
TABLES = f"--dataset tables --tasks lab:field {SHORT}"
IMAGES = f"--dataset images --tasks dark:light {SHORT}"
TINY_NET = "--backbone test_resnet --set pretrained=false --set image_size=32"
SPACES = {
    "grid": {"seeds": 1, "arms": [{"name": name, "method": name} for name in METHODS.split()]},
    "tuned": {
        "arms": [{"name": "DAN", "method": "dan"}, {"name": "MCC", "method": "mcc"}],
        "search": {"lr": [0.001, 0.02, 0.05]},
        **{"samples": 3, "seeds": 2, "ranked": True},
    },
    "addons": {
        **{"method": "emixnet", "seeds": 2, "steps": 24},
        "arms": [
            {"name": "clusters", "set": {"cluster_weight": 1, "averaging": 0.9}},
            {"name": "second view", "set": {"second_view_weight": 1, "confidence": 0.3}},
        ],
    },
}
COMMANDS = {
    "search": f"run --space emixnet_search --samples 4 {TABLES} --seeds 2 --set search_seeds=1",
    "grid": f"run --space grid.yaml {TABLES}",
    "tuned": f"run --space tuned.yaml {TABLES}",
    "addons": "run --space addons.yaml --dataset tables --tasks lab:field --set batch_size=4",
    "own": f"train --method coral.py {TABLES} --seeds 2",
    "digits": f"train --method dada --backbone lenet {IMAGES}",
    "frozen": f"train --method mdd --frozen {TINY_NET} {IMAGES} --seeds 2",
    "fine-tuned": f"train --method dann {TINY_NET} {IMAGES}",
}
ENSEMBLES = ("search", "own", "frozen")
STOPPED = {"search": "checkpoint-4", "addons": "checkpoint-14", "fine-tuned": "checkpoint-5"}


def succeed(command):
    finished = uda_sweep(*command.split())
    assert finished.status == 0, finished.output
    return finished.output


def store_model(name, record, flags=""):
    inputs = "tables/field.csv" if "tables" in COMMANDS[record] else "images/light"
    command = f"export records/{record} {flags}"
    succeed(f"{command} --out models/{name}")
    succeed(f"predict models/{name} {inputs} --trust-code --out models/{name}.parquet")
    return {"export": command, "inputs": inputs}


def stop_half_way(name, checkpoint):
    """Every step is committed, and the disk fills up at `checkpoint`. With no --out, as a user may."""
    sync = os.fsync

    def fills_up(descriptor):
        if any(Path("runs").glob(f"*/runs/*/.{checkpoint}.*")):
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    before = set(Path("runs").glob("*"))
    with (
        mock.patch("os.fsync", fills_up),
        mock.patch("sweeps.execution.coordinator.SECONDS_BETWEEN_CHECKPOINTS", 0),
    ):
        assert uda_sweep(*COMMANDS[name].split()).status == 2
    (folder,) = set(Path("runs").glob("*")) - before
    succeed(f"report {folder}")
    return str(folder)


def main(release):
    assert Path(uda_core.__file__).is_relative_to(release)
    for domain in ("lab", "field"):
        write_table(Path(f"tables/{domain}.csv"), named_columns(domain, np.array([*"abc" * 12])))
    write_domains(Path("images"), ["dark", "light"])
    Path("coral.py").write_text(python_blocks("extending.md")[0])
    for name, space in SPACES.items():
        Path(f"{name}.yaml").write_text(json.dumps(space))

    printed, models = {}, {}
    for name, command in COMMANDS.items():
        succeed(f"{command} --out records/{name}")
        printed[name] = {verb: succeed(f"{verb} records/{name}") for verb in ("status", "select")}
        models[name] = store_model(name, name)
    for name in ENSEMBLES:
        models[f"{name}-ensemble"] = store_model(f"{name}-ensemble", name, "--top 2")
    # A grid keeps five runs' weights, so each method's layers need a sweep of their own.
    for name in METHODS.split():
        COMMANDS[name] = f"train --method {name} {TABLES}"
        succeed(f"{COMMANDS[name]} --out records/{name}")
        models[name] = store_model(name, name)
    stopped = {name: stop_half_way(name, checkpoint) for name, checkpoint in STOPPED.items()}
    made = {"commands": COMMANDS, "printed": printed, "models": models, "stopped": stopped}
    Path("made.json").write_text(json.dumps(made))


if __name__ == "__main__":
    main(sys.argv[1])
