"""The peers of a search: the conventional loop, or our trainable, under stock Tune with Optuna and ASHA.

benchmarks/search.py starts it, and reads the winner's accuracy from the last line that it prints.
"""

import math
import sys
import tempfile
from pathlib import Path

import torch
from torch.utils.data import Subset, default_collate

from benchmarks.conventional import Conventional, read_domain
from benchmarks.jobs import Job
from sweeps.execution.resources import local_cores
from sweeps.execution.startup import local_ray
from sweeps.spaces.schema import Options
from uda_core.selection.geometry import ANCHORS, Geometry, read_geometry
from uda_core.selection.scores import SCORES, Outputs

CANDIDATES, STEPS, WIDTH = 32, 800, 256
RANGES = {"lr": (0.002, 0.05), "gamma": (1, 16), "eta0": (0.02, 1)}
"""Each is searched on a log scale."""
OPTIONS = Options(score="geometry", reduction=6)
"""The peer gets our score, first rung and reduction. Stock ASHA would put the second past the last step."""
GEOMETRY = ".geometry.safetensors"
_WORST = -100.0


def shared_keys(folder: Path) -> dict[str, object]:
    """The keys of a space for the conventional loop's run."""
    settings = Job(folder, "lenet", WIDTH, "jitter", steps=STEPS).settings
    return {
        **{"method": "mdd", "dataset": str(folder), "tasks": "source:target", "backbone": "lenet"},
        **{"recipe": "paper", "score": OPTIONS.score},
        "set": {name: value for name, value in settings.items() if name not in RANGES},
    }


def write_geometry(folder: Path) -> None:
    """What our score needs. The peer gets it for free, before its clock starts."""
    job, samples = Job(folder, "lenet", WIDTH), []
    for domain in ("source", "target"):
        images = read_domain(job, domain)
        rows = torch.randperm(len(images))[:ANCHORS] if domain == "source" else range(len(images))
        pixels, labels = default_collate([images[row] for row in rows])
        samples += [(pixels.numpy() + 1) / 2, labels.numpy()]
    Geometry.fit(*samples[:3]).write(folder / GEOMETRY)


class Candidate:
    def __init__(self, folder: Path, tuned: dict[str, float], seed: int, workers: int = 0) -> None:
        torch.manual_seed(seed)
        job = Job(folder, "lenet", WIDTH, "jitter", steps=STEPS, tuned=tuned)
        source, self.target = (read_domain(job, domain, training=False) for domain in ("source", "target"))
        rows = torch.randperm(len(source)).tolist()
        self.validation = Subset(source, rows[: len(rows) // 10])
        self.geometry = read_geometry(folder / GEOMETRY)
        self.loop = Conventional(job, workers, source_rows=rows[len(rows) // 10 :])

    def train_to(self, step: int) -> dict[str, float]:
        while self.loop.done < step:
            if not self.loop.step() < float("inf"):
                return {"step": STEPS, "score": _WORST, "accuracy": 0}
        logits, labels = self.loop.logits(self.target)
        score = SCORES[OPTIONS.score](Outputs(*self.loop.logits(self.validation), logits, self.geometry))
        return {"step": step, "score": score, "accuracy": 100 * float((logits.argmax(1) == labels).mean())}


def search(folder: Path, seed: int, *, with_our_trainable: bool) -> float:
    """The winner's accuracy. Our trainable cannot know it, and gives NaN."""
    rungs = [round(share * STEPS) for share in OPTIONS.rungs]

    def conventional(tuned: dict[str, float]) -> None:
        candidate = Candidate(folder, tuned, seed)
        for step in (*rungs, STEPS):
            tune.report(candidate.train_to(step))

    with local_ray(cores=local_cores()), tempfile.TemporaryDirectory() as storage:
        from ray import tune
        from ray.tune.schedulers import ASHAScheduler
        from ray.tune.search.optuna import OptunaSearch

        trial, space = conventional, {name: tune.loguniform(*ends) for name, ends in RANGES.items()}
        if with_our_trainable:
            from sweeps import UdaTrainable, prepare_run

            trial, space = UdaTrainable, space | {"run": prepare_run(**shared_keys(folder), seed=seed)}
        results = tune.Tuner(
            trial,
            param_space=space,
            tune_config=tune.TuneConfig(
                metric="score",
                mode="max",
                search_alg=OptunaSearch(seed=seed),
                scheduler=ASHAScheduler(
                    "step", max_t=STEPS, grace_period=rungs[0], reduction_factor=OPTIONS.reduction
                ),
                num_samples=CANDIDATES,
                max_concurrent_trials=local_cores(),
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=storage,
                verbose=0,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    finished = [each.metrics for each in results if each.metrics and each.metrics.get("step") == STEPS]
    return max(finished, key=lambda metrics: metrics["score"]).get("accuracy", math.nan)


if __name__ == "__main__":
    print(search(Path(sys.argv[1]), int(sys.argv[2]), with_our_trainable="--our-trainable" in sys.argv))
