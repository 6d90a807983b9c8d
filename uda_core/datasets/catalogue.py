"""The benchmarks that are known by name: facts only."""

from dataclasses import dataclass
from itertools import permutations
from typing import Literal

Metric = Literal["accuracy", "class_mean"]
DEFAULT_BACKBONE = "resnet50.tv_in1k"


@dataclass(frozen=True)
class Domain:
    name: str
    short: str
    """As the papers' tables head it."""
    official_rows: int | None = None
    other_names: tuple[str, ...] = ()
    backbone: str = DEFAULT_BACKBONE

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, self.short, *self.other_names)


@dataclass(frozen=True)
class Benchmark:
    name: str
    domains: tuple[Domain, ...]
    tasks: tuple[tuple[str, str], ...]
    """Short names, in the order of the papers' columns."""
    folders: tuple[str, ...] = ()
    """What its folder under the data root may be called."""
    home: str = ""
    official_classes: int | None = None
    class_names: tuple[str, ...] = ()
    """In the order of the class numbers, for a set whose copies may have numbers in place of names."""
    metric: Metric = "accuracy"


_RESNET101 = "resnet101.tv_in1k"
_ALL = (
    Benchmark(
        "digits-mini",
        (Domain("mnist", "M", 5000, backbone="lenet"), Domain("optdigits", "O", 1797, backbone="lenet")),
        tasks=(("M", "O"),),
    ),
    Benchmark(
        "digits",
        (
            Domain("mnist", "M", 60_000, backbone="lenet"),
            Domain("usps", "U", 7291, backbone="lenet"),
            Domain("svhn", "SV", 73_257, backbone="dtn"),
            Domain("syn", "SY", 479_400, backbone="dtn"),
        ),
        tasks=(("M", "U"), ("U", "M"), ("SV", "M")),
    ),
    Benchmark(
        "office31",
        (Domain("amazon", "A", 2817), Domain("dslr", "D", 498), Domain("webcam", "W", 795)),
        tasks=(("A", "W"), ("D", "W"), ("W", "D"), ("A", "D"), ("D", "A"), ("W", "A")),
        folders=("office31", "office", "domain_adaptation_images", "Original_images"),
        home="https://faculty.cc.gatech.edu/~judy/domainadapt/",
        official_classes=31,
    ),
    Benchmark(
        "officehome",
        (
            Domain("art", "Ar", 2427),
            Domain("clipart", "Cl", 4365),
            Domain("product", "Pr", 4439),
            Domain("real_world", "Rw", 4357, other_names=("real",)),
        ),
        tasks=tuple(permutations(("Ar", "Cl", "Pr", "Rw"), 2)),
        folders=("officehome", "OfficeHomeDataset_10072016", "OfficeHomeDataset"),
        home="https://www.hemanthdv.org/officeHomeDataset.html",
        official_classes=65,
    ),
    Benchmark(
        "imageclef",
        (Domain("caltech", "C", 600), Domain("imagenet", "I", 600), Domain("pascal", "P", 600)),
        tasks=(("I", "P"), ("P", "I"), ("I", "C"), ("C", "I"), ("C", "P"), ("P", "C")),
        folders=("imageclef", "imageclef-da", "clef"),
        home="https://www.imageclef.org/2014/adaptation",
        official_classes=12,
        class_names=(
            *("airplane", "bike", "bird", "boat", "bottle", "bus"),
            *("car", "dog", "horse", "monitor", "motorbike", "people"),
        ),
    ),
    Benchmark(
        "visda2017",
        (
            Domain("synthetic", "S", 152_397, other_names=("train",), backbone=_RESNET101),
            Domain("real", "R", 55_388, other_names=("validation", "val"), backbone=_RESNET101),
        ),
        tasks=(("S", "R"),),
        folders=("visda2017", "visda17", "visda", "visda-c"),
        home="https://github.com/VisionLearningGroup/taskcv-2017-public",
        official_classes=12,
        class_names=(
            *("aeroplane", "bicycle", "bus", "car", "horse", "knife"),
            *("motorcycle", "person", "plant", "skateboard", "train", "truck"),
        ),
        metric="class_mean",
    ),
)
BENCHMARKS = {benchmark.name: benchmark for benchmark in _ALL}
