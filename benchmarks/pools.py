"""Pools of finished candidates to select from: mixed methods at random settings, good and bad.

python -m benchmarks.pools design|held-out|searched --data-root DIR [--out runs/pools]

The searched pools are what TPE and random search make of one budget. Each pool is an ordinary sweep,
so the same command resumes.
"""

import argparse
import math
import random
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from uda_core.addons.registry import run_settings_class
from uda_core.datasets.dataset import Dataset
from uda_core.datasets.images import ImageFiles
from uda_core.methods.registry import find_method
from uda_core.settings import Search, Value

METHODS = (
    *("emixnet", "dada", "mdd", "dan", "dann", "cdan", "symnets"),
    *("jan", "minent", "bnm", "mcc", "afn", "tsa", "gvb"),
)
CANDIDATES = 3 * len(METHODS)
# Far wider than a search would be, so that some candidates collapse and some diverge.
RATES = Search(0.001, 0.3, log=True)
SELF_TRAINING_SHARE = 1 / 3
IMBALANCE = 10
DINO = "vit_small_patch14_dinov2.lvd142m"


@dataclass(frozen=True)
class Pools:
    """A sweep, with a pool for each of its tasks."""

    name: str
    dataset: str
    tasks: str
    backbone: str | None = None


# No target domain is in both halves. USPS, dslr and the `_tail` domains are unbalanced.
HALVES = {
    "design": (
        Pools("resnet", "office31", "amazon:webcam,dslr:webcam"),
        Pools("dinov2", "office31", "amazon:webcam", DINO),
        Pools("tail", "tails", "amazon:webcam_tail"),
        Pools("lenet", "digits", "mnist:usps"),
    ),
    "held-out": (
        Pools("resnet", "office31", "amazon:dslr,dslr:amazon"),
        Pools("dinov2", "office31", "webcam:amazon,amazon:dslr", DINO),
        Pools("tail", "tails", "webcam:amazon_tail"),
        Pools("lenet", "digits-mini", "mnist:optdigits"),
    ),
}


def _draw(span: Search, whole: bool, stream: random.Random) -> Value:
    share = stream.random()
    value = (
        span.low * (span.high / span.low) ** share if span.log else span.low + share * (span.high - span.low)
    )
    return round(value) if whole else float(f"{value:.3g}")


def random_arms(stream: random.Random, *, frozen: bool) -> list[dict[str, object]]:
    arms: list[dict[str, object]] = [{"name": "source_only", "method": "source_only"}]
    for number in range(CANDIDATES):
        method = METHODS[number % len(METHODS)]
        settings = run_settings_class(find_method(method).load())
        drawn = find_method(method).load().settings_class.own_searchable()
        if stream.random() < SELF_TRAINING_SHARE:
            drawn.append("cluster_weight" if frozen else "second_view_weight")
        spans = {"lr": RATES} | {name: span for name in drawn if (span := settings.search_range(name))}
        point = {
            name: _draw(span, settings.model_fields[name].annotation is int, stream)
            for name, span in spans.items()
        }
        arms.append({"name": f"{method}-{number}", "method": method, "set": point})
    return arms


def link_tails(data_root: Path, folder: Path) -> Path:
    """Office-31 with, for each domain, a copy whose classes are thinned by up to `IMBALANCE` times."""
    for task in Dataset("office31", data_root).tasks("amazon:webcam,webcam:amazon"):
        files, name = task.source.reader, task.source_domain.name
        assert isinstance(files, ImageFiles)
        stream = random.Random(name)
        classes = stream.sample(sorted(task.source.classes), len(task.source.classes))
        for rank, label in enumerate(classes):
            paths = sorted(
                Path(files.place(row)) for row, entry in enumerate(files.entries()) if entry.label == label
            )
            kept = math.ceil(len(paths) * IMBALANCE ** (-rank / (len(classes) - 1)))
            for domain, chosen in ((name, paths), (f"{name}_tail", stream.sample(paths, kept))):
                (folder / domain / label).mkdir(parents=True, exist_ok=True)
                for path in chosen:
                    if not (link := folder / domain / label / path.name).is_symlink():
                        link.symlink_to(path.absolute())
    return folder


def random_spaces(half: str, tails: Path) -> Iterator[tuple[str, dict[str, object]]]:
    for pools in HALVES[half]:
        name, frozen = f"{half}-{pools.name}", not pools.dataset.startswith("digits")
        space = {
            "dataset": str(tails) if pools.dataset == "tails" else pools.dataset,
            "tasks": pools.tasks,
            "arms": random_arms(random.Random(name), frozen=frozen),
            **{"steps": 1000, "seeds": 1, "holdout": True, "evaluations": 8},
            **({"frozen": True} if frozen else {"set": {"crop": "jitter", "warp": 0.7}}),
            **({"backbone": pools.backbone} if pools.backbone else {}),
        }
        yield name, space


def searched_spaces() -> Iterator[tuple[str, dict[str, object]]]:
    """Cluster labels come from the score's own space, so they are the likeliest way to please it."""
    space = {
        **{"dataset": "office31", "tasks": "webcam:amazon,amazon:dslr", "backbone": DINO, "frozen": True},
        **{"method": "emixnet", "search": ["lr", "own", "proxy_weight", "cluster_weight"]},
        **{"samples": 24, "rungs": [], "evaluations": 1, "score": "geometry"},
    }
    return ((f"searched-{sampler}", space | {"sampler": sampler}) for sampler in ("tpe", "random"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", choices=[*HALVES, "searched"])
    parser.add_argument("--data-root", type=Path, required=True, help="holds Office-31, MNIST and USPS")
    parser.add_argument("--out", type=Path, default=Path("runs/pools"))
    asked = parser.parse_args()
    tails = link_tails(asked.data_root, asked.out / "tails")
    for name, space in random_spaces(asked.pools, tails) if asked.pools in HALVES else searched_spaces():
        path = asked.out / f"{name}.yaml"
        path.write_text(yaml.safe_dump(space | {"recipe": "paper"}))
        flags = ["--space", path, "--data-root", asked.data_root, "--out", asked.out / name]
        subprocess.run([sys.executable, Path(__file__).parents[1] / "sweeps/run.py", *flags], check=True)


if __name__ == "__main__":
    main()
