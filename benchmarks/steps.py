"""MDD's steps a second on this machine's cores, data included: ours, and each peer's at its best.

python -m benchmarks.steps [digits] [heads] [resnet] [dada] [--seconds 5]
"""

import argparse
import math
import time
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch
from torch import nn

from benchmarks import material
from benchmarks.conventional import Conventional, make_encoder, make_head, read_domain
from benchmarks.jobs import BATCH, Job
from benchmarks.timing import CORES, Contender, Train, hardware, ours, repeating, steps_a_second
from uda_core.training.process import configure_process
from uda_core.training.trainer import Trainer

_DADA_ROUNDS = 7


def conventional(job: Job, workers: int, _threads: int) -> Train:
    return repeating(Conventional(job, workers).step)


def skada(job: Job, _threads: int) -> Train:
    """skada takes arrays that are already in memory, and trains an epoch at a time."""
    from skada.deep import MDD
    from skada.deep.modules import GradientReversalLayer

    class Adversary(nn.Sequential):
        def forward(self, features: torch.Tensor) -> torch.Tensor:
            return super().forward(GradientReversalLayer.apply(features, job.tuned["eta0"]))

    class Classifier(nn.Sequential):
        def forward(self, inputs: torch.Tensor, sample_weight: None = None) -> torch.Tensor:
            return super().forward(inputs)

    warnings.simplefilter("ignore")
    source, target = (list(read_domain(job, domain)) for domain in material.DOMAINS)
    inputs = torch.stack([image for image, _ in source + target]).numpy()
    labels = np.array([label for _, label in source] + [-1] * len(target))
    domains = np.repeat([1, -2], [len(source), len(target)])
    network = Classifier(make_encoder(job), make_head(job))
    optimizer = {"lr": job.tuned["lr"], "optimizer__momentum": 0.9, "optimizer__nesterov": True}
    model = MDD(
        network, "0", disc_classifier=Adversary(make_head(job)), batch_size=BATCH, train_split=None,
        max_epochs=1, warm_start=True, verbose=0, optimizer__weight_decay=5e-4, **optimizer,
    )  # fmt: skip

    def train(seconds: float) -> int:
        deadline, steps = time.perf_counter() + seconds, 0
        while time.perf_counter() < deadline:
            model.fit(inputs, labels, sample_domain=domains)
            steps += len(model.history[-1, "batches"])
        return steps

    return train


def best(contenders: dict[str, Contender], run_counts: Iterable[int], seconds: float) -> tuple[float, str]:
    return max(
        (steps_a_second(contender, runs, seconds), f"{runs} at once{name}")
        for name, contender in contenders.items()
        for runs in run_counts
    )


def compare(title: str, job: Job, seconds: float, *, with_skada: bool = False) -> None:
    """We run as a sweep does by default. A peer is tried in every way, and its best counts."""
    large = job.backbone == "resnet50"
    run_counts = sorted({1, 2} if large else {1, max(1, CORES // 2), CORES})
    worker_counts = (0, 1) if large or job.backbone == "table" else (0, 1, 2)
    loops = {f", {count} workers a loader": partial(conventional, job, count) for count in worker_counts}
    peers = {"conventional": best(loops, run_counts, seconds)}
    if with_skada:
        peers["skada"] = best({"": partial(skada, job)}, run_counts, seconds)
    precisions = {"ours": True, "ours in fp32": False}
    print(title)
    for name, (rate, how) in peers.items():
        print(f"  {name:14}{rate:9.3f} steps/s   {how}")
    for name, bf16 in precisions.items():
        rate = steps_a_second(partial(ours, job.run(bf16=bf16), "cpu"), 1 if large else CORES, seconds)
        ratios = ", ".join(f"{rate / theirs:.2f}× {peer}" for peer, (theirs, _) in peers.items())
        print(f"  {name:14}{rate:9.3f} steps/s   {ratios}", flush=True)


def dada_overhead(job: Job) -> None:
    """Steps with and without pseudo domains take turns, so that a drift in the machine's speed hits both."""
    configure_process(CORES)
    trainers = [Trainer(job.run("dada", m=m), torch.device("cpu")) for m in (0, 4)]
    rounds = [[each.advance(step + 1, math.inf).seconds for each in trainers] for step in range(_DADA_ROUNDS)]
    extra = [with_domains / plain - 1 for plain, with_domains in rounds[1:]]
    print(f"DADA at m = 4 over plain MMD, ResNet-50: {median(extra):+.1%}", end=" ")
    print(f"(median of {len(extra)} pairs of steps, from {min(extra):+.1%} to {max(extra):+.1%})")


def measure(parts: list[str], seconds: float, folder: Path) -> None:
    if "digits" in parts:
        digits = material.write_digits(folder / "digits")
        compare("LeNet on digits", Job(digits, "lenet", 256), seconds, with_skada=True)
        compare("LeNet on digits, with warps", Job(digits, "lenet", 256, "jitter"), seconds)
    if "heads" in parts:
        features = material.write_features(folder / "features")
        for width in (256, 1024):
            compare(f"{width}-wide heads on cached features", Job(features, "table", width), seconds)
    if {"resnet", "dada"} & set(parts):
        pictures = material.write_pictures(folder / "pictures", 248)
        if "resnet" in parts:
            compare("Fine-tuning ResNet-50", Job(pictures, "resnet50", 1024, "resized"), seconds)
        if "dada" in parts:
            dada_overhead(Job(pictures, "resnet50", 256, "resized"))


def main() -> None:
    parts = ["digits", "heads", "resnet", "dada"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), default=parts)
    parser.add_argument("--seconds", type=float, default=5, help="for each measurement")
    asked = parser.parse_args()
    if not set(asked.parts) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    print(hardware())
    with material.scratch_folder() as folder:
        measure(asked.parts, asked.seconds, folder)


if __name__ == "__main__":
    main()
