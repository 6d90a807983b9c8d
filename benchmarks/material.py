"""Datasets for benchmarks, as the files that a user would have. Nothing is downloaded."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import parquet

from uda_core.datasets.digits import mini_reader

DOMAINS = ("source", "target")
OFFICE_CLASSES = 31


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder, which also holds the cache, so that it starts cold and leaves nothing behind."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["UDA_CACHE_DIR"] = str(Path(scratch, "cache"))
        yield Path(scratch)


def _save(image: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def write_digits(folder: Path) -> Path:
    """`digits-mini`, as PNG files in class folders."""
    for domain, name in zip(DOMAINS, ("mnist", "optdigits"), strict=True):
        digits = mini_reader(name)
        for position, entry in enumerate(digits.entries()):
            _save(digits.image(position), folder / domain / str(entry.label) / f"{position}.png")
    return folder


def write_pictures(folder: Path, count: int, side: int = 300, classes: int = OFFICE_CLASSES) -> Path:
    """`count` smooth random JPEGs a domain. The default is the size of Office-31's smallest pictures."""
    random = np.random.default_rng(0)
    for domain in DOMAINS:
        for number in range(count):
            coarse = Image.fromarray(random.integers(256, size=(12, 12, 3), dtype=np.uint8))
            picture = coarse.resize((side, side), Image.Resampling.BICUBIC)
            _save(picture, folder / domain / str(number % classes) / f"{number}.jpg")
    return folder


def write_texts(folder: Path, rows: int) -> Path:
    """Reviews of about forty words, of which a few tell the class."""
    random, moods = np.random.default_rng(0), ("poor", "excellent")
    words = ["the", "it", "was", "and", "my", "for", "a", "after", "week", "price", "gift", "very", "bought"]
    folder.mkdir(parents=True)
    for domain, thing in zip(DOMAINS, ("novel", "kettle"), strict=True):
        labels = [moods[row % 2] for row in range(rows)]
        texts = [" ".join(random.choice([*words, thing, mood], 40)) for mood in labels]
        parquet.write_table(pa.table({"text": texts, "label": labels}), folder / f"{domain}.parquet")
    return folder


def write_features(folder: Path, rows: int = 2000, width: int = 2048, classes: int = OFFICE_CLASSES) -> Path:
    """Overlapping clusters, as wide as a ResNet-50's features, and shifted in the target."""
    random = np.random.default_rng(0)
    centres, labels = random.normal(0, 0.15, (classes, width)), np.arange(rows) % classes
    folder.mkdir(parents=True)
    for domain in DOMAINS:
        features = centres[labels] + random.normal(0, 0.3, width) + random.normal(0, 1, (rows, width))
        np.savez(folder / f"{domain}.npz", features=features.astype(np.float32), labels=labels)
    return folder
