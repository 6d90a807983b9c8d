"""How right a model is on rows that have labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uda_core.datasets.classes import class_numbers
from uda_core.datasets.label_files import distinct_names, given_labels
from uda_core.datasets.names import class_name, folded, without_missing
from uda_core.datasets.readers import Reader
from uda_core.datasets.tables.memory import label_texts
from uda_core.errors import InputError, counted
from uda_core.export.card import Card
from uda_core.files import digest
from uda_core.selection.accuracy import Accuracy, overall_accuracy, were_picked

OTHER = "(no class of the model)"


@dataclass(frozen=True)
class Assessment:
    accuracy: Accuracy | None
    """Over all the input's rows. None if every labelled row is apart."""
    rows: int
    labelled: int
    apart: int
    """Labelled rows that were picked for being disputed, or that chose the model."""
    confusion: Counter[tuple[str, str]]
    """For each true and predicted class, the labelled rows that are not apart."""

    def __str__(self) -> str:
        labelled = f"the labels of {self.labelled:,} of {counted(self.rows, 'row')}"
        why = "were picked for being disputed or chose the model"
        if not self.accuracy:
            return f"The accuracy cannot be told from {labelled}, as all of those {why}."
        apart = f" Of those, {self.apart:,} {why}, so they count for themselves alone." if self.apart else ""
        return f"Accuracy {self.accuracy}, from {labelled}.{apart}"


def names_of(reader: Reader) -> list[str]:
    names = [each.name for each in reader.entries()]
    return distinct_names(names, range(len(names)))


def labels_of(reader: Reader, classes: Sequence[str], given: Any) -> dict[int, int]:
    """For each labelled row, its class's number, or -1 if the model lacks that class."""
    names = names_of(reader)
    if isinstance(given, str | PathLike):
        found = given_labels(Path(given).expanduser(), names, classes)
    elif given is None:
        found = class_numbers(reader, classes)
    elif len(texts := label_texts(given)) != len(names):
        raise InputError(f"there are {len(names):,} rows and {len(texts):,} labels")
    else:
        places = {folded(name): place for place, name in enumerate(classes)}
        places |= {name: place for place, name in enumerate(classes)}
        labelled = ((row, class_name(text)) for row, text in enumerate(without_missing(texts)) if text)
        found = {row: places.get(name, places.get(folded(name), -1)) for row, name in labelled}
    if max(found.values(), default=-1) < 0:
        raise InputError(
            f"{reader.title} has no labels that are the model's classes; give some with --labels"
        )
    return found


def row_key(content_id: str, name: str, *, has_copies: bool) -> str:
    """How a card knows a row. Equal rows need their names, as one may be picked and another drawn."""
    return digest(content_id, name) if has_copies else content_id


def assess(
    card: Card,
    labelled: Sequence[tuple[str, str]],
    truth: NDArray[np.integer],
    predicted: NDArray[np.integer],
    rows: int,
) -> Assessment:
    """`labelled` has the id and name of each labelled row, among `rows` in all."""
    known = {*card.target.chose, *card.target.disputed}
    ids = [row_key(*each, has_copies=each[0] not in known) for each in labelled]
    target, names = card.target, [*card.classes, OTHER]
    is_apart = np.isin(ids, target.chose) | were_picked(ids, target.disputed, max(rows, target.count))
    pairs = zip(truth[~is_apart], predicted[~is_apart], strict=True)
    confusion = Counter((names[true], names[guess]) for true, guess in pairs)
    accuracy = overall_accuracy(truth == predicted, is_apart, rows)
    return Assessment(accuracy, rows, len(ids), int(is_apart.sum()), confusion)
