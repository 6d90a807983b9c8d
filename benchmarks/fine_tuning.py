"""Accuracy when the backbone is fine-tuned: each arm on each task and seed, in processes that share a GPU.

python -m benchmarks.fine_tuning --dataset office31 --data-root DIR --out runs.jsonl ARM [ARM ...]

An arm is `METHOD` or `METHOD,SETTING=VALUE,...`; `recipe=paper` is one such setting. Each run's
accuracy and label-free scores are appended to --out, and the same command resumes. It needs no Ray.
"""

import argparse
import json
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, as_completed
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

import numpy as np

from uda_core.datasets.dataset import Dataset
from uda_core.datasets.task import Task
from uda_core.inputs.kinds import choose_input, create_input
from uda_core.inputs.prepare import prepare_tasks
from uda_core.inputs.prepared import PreparedTask
from uda_core.inputs.spec import BackboneChoice
from uda_core.methods.registry import find_method
from uda_core.recipes import resolve_settings
from uda_core.training.device import best_device, local_extractor
from uda_core.training.process import configure_process
from uda_core.training.result import Result, evenly_spaced
from uda_core.training.run import RunSpec
from uda_core.training.trainer import Trainer


def run_spec(arm: str, dataset: str, task: PreparedTask, seed: int, evaluations: int) -> RunSpec:
    name, *written = arm.split(",")
    method, changes = find_method(name), dict(each.split("=") for each in written)
    recipe = changes.pop("recipe", "tuned")
    settings = resolve_settings(
        method, recipe=recipe, dataset=dataset, mode=task.input.mode, overrides=changes
    )
    return RunSpec(
        method=method,
        settings=settings.model_dump(),
        task=task,
        seed=seed,
        score="class_fit",
        holdout=False,
        evaluation_steps=evenly_spaced(settings.steps, evaluations),
    )


def train(run: RunSpec) -> Result:
    return Trainer(run, best_device()).advance(run.evaluation_steps[-1])


def evaluations(task: Task, result: Result) -> list[dict]:
    truth, classes = np.array((task.target_test or task.target).labels), np.array(task.source.classes)
    return [
        each.model_dump()
        | {"accuracy": 100 * float((classes[result.arrays[f"{each.step}/predictions"]] == truth).mean())}
        for each in result.evaluations
    ]


def print_means(rows: list[dict]) -> None:
    """A run that diverged counts as nan."""
    found = defaultdict(list)
    for row in rows:
        found[row["task"], row["arm"]].append(
            np.nan if row["diverged"] else row["evaluations"][-1]["accuracy"]
        )
    for (task, arm), accuracies in sorted(found.items()):
        print(f"{task:18}{fmean(accuracies):5.1f}  ({' '.join(f'{each:.1f}' for each in accuracies)})  {arm}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("arms", nargs="+")
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--data-root", type=Path)
    parser.add_argument("--tasks")
    parser.add_argument("--backbone", default="resnet50.tv_in1k")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--evaluations", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2, help="runs at once")
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()

    dataset = Dataset(given.dataset, given.data_root, download=False)
    tasks, backbone = (
        dataset.tasks(given.tasks),
        BackboneChoice(name=given.backbone, image_size=given.image_size),
    )
    inputs = [(task, create_input(choose_input(task, backbone), task.columns)) for task in tasks]
    prepared = prepare_tasks(inputs, local_extractor)
    given.out.touch()
    rows = [json.loads(line) for line in given.out.read_text().splitlines()]
    done = {(row["task"], row["arm"], row["seed"]) for row in rows}
    with ProcessPoolExecutor(given.jobs, get_context("spawn"), configure_process, (1,)) as pool:
        running = {
            pool.submit(train, run_spec(arm, given.dataset, data, seed, given.evaluations)): (task, arm, seed)
            for seed, (task, data), arm in product(given.seeds, zip(tasks, prepared, strict=True), given.arms)
            if (task.name, arm, seed) not in done
        }
        for finished in as_completed(running):
            (task, arm, seed), result = running[finished], finished.result()
            row = {"task": task.name, "arm": arm, "seed": seed, "diverged": result.diverged}
            rows.append(row | {"seconds": result.seconds, "evaluations": evaluations(task, result)})
            with given.out.open("a") as file:
                print(json.dumps(rows[-1]), file=file)
    print_means(rows)


if __name__ == "__main__":
    main()
