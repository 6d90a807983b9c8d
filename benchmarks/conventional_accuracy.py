"""The accuracy of MDD in the conventional loop with dalib's losses, to set beside `benchmarks.fine_tuning`'s.

python -m benchmarks.conventional_accuracy FOLDER --backbone resnet18.tv_in1k --image-size 112 --seed 0

FOLDER holds `source/CLASS/` and `target/CLASS/`.
"""

import argparse
from pathlib import Path

import torch

from benchmarks.conventional import Conventional, read_domain
from benchmarks.jobs import Job
from uda_core.training.device import best_device


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--backbone", default="resnet50.tv_in1k")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    device = best_device().type
    job = Job(
        given.folder, given.backbone, 1024, "resized", device, given.image_size, given.steps, pretrained=True
    )
    torch.manual_seed(given.seed)
    loop = Conventional(job, workers=1)
    for _ in range(job.steps):
        loop.step()
    logits, labels = loop.logits(read_domain(job, "target", training=False))
    print(f"{given.folder.name}, seed {given.seed}: {100 * (logits.argmax(1) == labels).mean():.1f}")


if __name__ == "__main__":
    main()
