"""The benchmark's tasks, each written as a folder with the domains `source` and `target`."""

import math
import random
import shutil
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from uda_core.datasets.dataset import Dataset
from uda_core.datasets.images import ImageFiles, ImageReader
from uda_core.datasets.readers import Reader
from uda_core.datasets.tables.reader import TextTable

Variant = Literal["natural", "third", "tail", "reversed", "same", "tiny", "unseen"]
"""The target as it is; with a third of its classes; long-tailed; long-tailed, with the source thinned the
other way; as the other half of the source; of 40 rows; or with classes that the source lacks."""
_IMBALANCE = 10
_TINY_ROWS = 40
# Extracting features is most of the benchmark's work.
_MOST_IMAGES = 800


@dataclass(frozen=True)
class Shift:
    dataset: str
    source: str
    target: str
    variant: Variant = "natural"

    @property
    def name(self) -> str:
        return f"{self.dataset}-{self.source}-{self.target}-{self.variant}"


_WRITTEN = {
    "pacs": "photo:sketch photo:art_painting sketch:photo art_painting:sketch:third photo:art_painting:tail",
    "blood_cells": "tecom:cellavision cellavision:tecom tecom:tecom:same tecom:cellavision:tiny",
    "office31": "amazon:webcam dslr:amazon webcam:dslr amazon:webcam:third webcam:dslr:reversed",
    "digits": "mnist:usps usps:mnist mnist:usps:third usps:mnist:tail",
    "reuters": "a:b b:a a:b:tail b:a:tiny",
    "surf": "amazon:webcam caltech10:dslr webcam:caltech10 caltech10:amazon:third amazon:caltech10:reversed",
    "gas_drift": "batch1:batch6 batch2:batch9 batch1:batch3 batch6:batch8 "
    "batch2:batch2:same batch9:batch6:third",
    "myo_emg": "male0:female0 female1:male2 male1:male3 female0:male1:third male2:male0:reversed",
    "spoken_digits": "george:lucas jackson:nicolas theo:yweweler lucas:jackson:tail nicolas:theo:tiny",
    "rna_mix": "celseq2:sortseq sortseq:celseq2 celseq2:sortseq:third sortseq:celseq2:tail",
    "heart_disease": "cleveland:va hungarian:switzerland cleveland:hungarian hungarian:cleveland:reversed "
    "cleveland:cleveland:same",
    "amazon_reviews": "books:kitchen kitchen:books books:kitchen:tail",
}
SHIFTS = [Shift(dataset, *each.split(":")) for dataset, tasks in _WRITTEN.items() for each in tasks.split()]
TRAINED_SHIFTS = [
    *(shift for shift in SHIFTS if shift.dataset == "digits"),
    Shift("digits-mini", "optdigits", "mnist"),
    Shift("digits-mini", "mnist", "optdigits"),
    Shift("digits-mini", "optdigits", "mnist", "third"),
    Shift("digits-mini", "mnist", "optdigits", "tail"),
    Shift("blood_cells", "tecom", "cellavision"),
    Shift("blood_cells", "cellavision", "tecom"),
]
"""Those whose images are simple enough for a small net to learn from scratch."""
UNSEEN_SHIFTS = [
    *(Shift("office31", *pair, "unseen") for pair in permutations(("amazon", "dslr", "webcam"), 2)),
    *(
        replace(shift, variant="unseen")
        for shift in SHIFTS
        if shift.variant == "natural" and shift.dataset in ("pacs", "surf", "myo_emg", "spoken_digits")
    ),
]


def write_task(shift: Shift, data_root: Path, folder: Path) -> Path:
    """`data_root` holds Office-31, MNIST and USPS, and the other datasets under `shifts/`."""
    if not folder.exists():
        source, target = (
            _reader(shift.dataset, domain, data_root) for domain in (shift.source, shift.target)
        )
        unfinished = folder.with_name(f".{folder.name}")
        shutil.rmtree(unfinished, ignore_errors=True)
        source_rows, target_rows = _rows(shift, _by_class(source), _by_class(target))
        _write_domain(source, source_rows, unfinished / "source")
        _write_domain(target, target_rows, unfinished / "target")
        unfinished.rename(folder)
    return folder


def _reader(dataset: str, domain: str, data_root: Path) -> Reader:
    folder = data_root / "shifts" / dataset
    found = Dataset(str(folder)) if folder.is_dir() else Dataset(dataset, data_root, download=False)
    other = next(each.name for each in found.benchmark.domains if each.name != domain)
    return found.tasks(f"{domain}:{other}")[0].source.reader


def _by_class(reader: Reader) -> dict[str, list[int]]:
    """Each class's rows, shuffled. Large domains of images are sampled, alike for every task."""
    entries, rows = reader.entries(), defaultdict(list)
    count = min(_MOST_IMAGES, len(entries)) if isinstance(reader, ImageReader) else len(entries)
    for row in random.Random(reader.title).sample(range(len(entries)), count):
        rows[str(entries[row].label)].append(row)
    return dict(sorted(rows.items()))


def _rows(shift: Shift, source: dict[str, list[int]], target: dict[str, list[int]]) -> list[list[int]]:
    stream = random.Random(shift.name)
    classes = stream.sample(list(target), len(target))
    if shift.variant == "third":
        target = {name: target[name] for name in classes[: max(2, round(len(classes) / 3))]}
    if shift.variant in ("tail", "reversed"):
        target = _long_tailed(target, classes)
    if shift.variant == "reversed":
        source = _long_tailed(source, classes[::-1])
    if shift.variant == "unseen":
        source = dict(list(source.items())[: round(2 * len(source) / 3)])
    if shift.variant == "same":
        source, target = ({name: rows[half::2] for name, rows in source.items()} for half in (0, 1))
    source_rows, target_rows = ([row for rows in each.values() for row in rows] for each in (source, target))
    return [source_rows, stream.sample(target_rows, _TINY_ROWS) if shift.variant == "tiny" else target_rows]


def _long_tailed(rows: dict[str, list[int]], order: list[str]) -> dict[str, list[int]]:
    kept = {name: _IMBALANCE ** (-rank / (len(order) - 1)) for rank, name in enumerate(order)}
    return {name: found[: math.ceil(len(found) * kept.get(name, 1))] for name, found in rows.items()}


def _write_domain(reader: Reader, rows: list[int], place: Path) -> None:
    entries = reader.entries()
    if not isinstance(reader, ImageReader):
        place.parent.mkdir(parents=True, exist_ok=True)
        labels = [entries[row].label for row in rows]
        if isinstance(reader, TextTable):
            texts = [reader.content(row).decode() for row in rows]
            parquet.write_table(pa.table({"text": texts, "label": labels}), place.with_suffix(".parquet"))
        else:
            np.savez(place.with_suffix(".npz"), features=reader.values[rows], labels=labels)
        return
    for row in rows:
        folder = place / str(entries[row].label)
        folder.mkdir(parents=True, exist_ok=True)
        if isinstance(reader, ImageFiles):
            file = Path(reader.place(row))
            (folder / f"{row}{file.suffix}").symlink_to(file.absolute())
        else:
            reader.image(row).save(folder / f"{row}.png")
