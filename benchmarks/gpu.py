"""MDD on a GPU: our speed beside the conventional loop's, and whether bf16 and compiling keep the losses.

python -m benchmarks.gpu [--rehearse]

It needs what `uda_core` needs and nothing else, and downloads nothing.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import torch

from benchmarks import material
from benchmarks.conventional import Conventional
from benchmarks.jobs import BATCH, Job
from benchmarks.timing import CORES, Train, hardware, ours, repeating, steps_a_second
from uda_core.losses.disparity import margin_disparity
from uda_core.losses.reversal import reverse_gradient
from uda_core.training.batches import draw_batch
from uda_core.training.process import configure_process
from uda_core.training.run import RunSpec
from uda_core.training.trainer import Trainer

_SECONDS = 3
_CHECKED_STEPS = 3
_TOLERANCE = 0.05
_MOST_RUNS = 8


def conventional(job: Job, workers: int, _threads: int) -> Train:
    """With our two loss functions in place of dalib's, which the tests hold equal to them."""
    return repeating(Conventional(job, workers, (margin_disparity, reverse_gradient)).step)


def first_losses(run: RunSpec, device: str) -> torch.Tensor:
    configure_process(CORES)
    # Otherwise the reference would be TF32.
    torch.backends.cudnn.allow_tf32 = False
    trainer = Trainer(run, torch.device(device))
    steps = [
        trainer.method.update(draw_batch(trainer.data, trainer.settings, 0, step)[0])
        for step in range(_CHECKED_STEPS)
    ]
    return torch.stack([term.detach() for terms in steps for term in terms.values()]).cpu()


def losses_agree(job: Job) -> bool:
    # In a process that ends, and frees the GPU.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        reference = pool.submit(first_losses, job.run(bf16=False), job.device).result()
        errors = {}
        for name, compiled in (("bf16", False), ("bf16, compiled", True)):
            losses = pool.submit(first_losses, job.run(compiled=compiled), job.device).result()
            errors[name] = float(((losses - reference).abs() / reference.abs()).max())
            print(f"{name}: {_CHECKED_STEPS} steps' losses are within {errors[name]:.2%} of eager fp32's")
    return all(error < _TOLERANCE for error in errors.values())


def fine_tuning(job: Job, seconds: float) -> None:
    def images(contender: partial[Train], runs: int) -> float:
        return 2 * BATCH * steps_a_second(contender, runs, seconds, threads=1)

    theirs, how = max(
        (images(partial(conventional, job, workers), runs), f"{runs} at once, {workers} workers a loader")
        for runs in (1, 2)
        for workers in {max(1, CORES // (2 * runs)), max(1, CORES // (4 * runs))}
    )
    print(f"ResNet-50 at {job.side} px\n  {'conventional':26}{theirs:8.0f} images/s   {how}")
    for name, settings, replayed in (
        ("ours", {}, True),
        ("ours, compiled", {"compiled": True}, True),
        ("ours, without replay", {}, False),
        ("ours, without bf16", {"bf16": False}, True),
    ):
        rate = images(partial(ours, job.run(**settings), job.device, replayed=replayed), 1)
        print(f"  {name:26}{rate:8.0f} images/s   {rate / theirs:.1f}×", flush=True)


def small_model(title: str, job: Job, seconds: float) -> None:
    theirs, workers = max(
        (steps_a_second(partial(conventional, job, workers), 1, seconds, threads=1), workers)
        for workers in (0, 2)
    )
    print(f"{title}\n  {'one conventional run':26}{theirs:8.0f} steps/s    {workers} workers a loader")
    for runs in sorted({1, min(CORES, _MOST_RUNS // 2), min(CORES, _MOST_RUNS)}):
        rate = steps_a_second(partial(ours, job.run(), job.device), runs, seconds, threads=1)
        print(f"  {f'ours, {runs} at once':26}{rate:8.0f} steps/s    {rate / theirs:.1f}×", flush=True)


def measure(folder: Path, *, rehearse: bool) -> bool:
    device, side, seconds = ("cpu", 64, 1) if rehearse else ("cuda", 224, _SECONDS)
    pictures = material.write_pictures(folder / "pictures", 248 if rehearse else 2480)
    resnet = Job(
        pictures, "resnet50", 1024, "resized", device, side, tuned={"lr": 1e-4, "gamma": 4, "eta0": 0.1}
    )
    agree = losses_agree(resnet)
    fine_tuning(resnet, seconds)
    digits = material.write_pictures(folder / "digits", 2000, side=28, classes=10)
    small_model("LeNet", Job(digits, "lenet", 256, "jitter", device), seconds)
    features = material.write_features(folder / "features")
    small_model("Heads on cached features", Job(features, "table", 256, device=device), seconds)
    return agree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rehearse", action="store_true", help="small and on the CPU; the figures mean nothing"
    )
    rehearse = parser.parse_args().rehearse
    if not rehearse and not torch.cuda.is_available():
        parser.error("there is no GPU; --rehearse tries the command on the CPU")
    print(hardware() + (" (a rehearsal)" if rehearse else ""))
    with material.scratch_folder() as folder:
        if not measure(folder, rehearse=rehearse):
            sys.exit(f"a loss differs from eager fp32's by more than {_TOLERANCE:.0%}")


if __name__ == "__main__":
    main()
