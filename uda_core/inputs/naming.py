"""Labelling the target by the classes' names, where the source's labels show that they mean something."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uda_core.cache import cache_file, cache_name, cached
from uda_core.inputs.base import BATCH, Input
from uda_core.inputs.rows import Rows, write_rows

log = logging.getLogger(__name__)
_VERSION = 1
# Of the way from chance to always right.
_LEAST_SKILL = 0.5


def prepare_names(kind: Input, classes: Sequence[str], source: str, labels: str, target: str) -> str | None:
    """The file of the target rows' classes, or None. `source`, `labels` and `target` are in the cache."""
    if not kind.knows_words:
        return None
    name = cache_name("features/{}.arrow", kind.cache_key, classes, version=_VERSION)
    stored = cached(name, lambda path: write_rows(path, kind.name_directions(classes), "class names"))
    directions = Rows(cache_file(stored)).first(len(classes))

    def named(domain: str) -> Iterator[NDArray[Any]]:
        for batch in Rows(cache_file(domain)).batches(BATCH):
            yield from (batch @ directions.T).argmax(1)[:, None]

    true, in_validation = Rows(cache_file(labels)).all().T
    right = np.concatenate(list(named(source))) == true
    accuracy = np.mean([right[(true == each) & (in_validation == 0)].mean() for each in range(len(classes))])
    chance = 1 / len(classes)
    helps = accuracy - chance >= _LEAST_SKILL * (1 - chance)
    log.info(
        f"The classes' names get {accuracy:.0%} of the source right: {'usable' if helps else 'not used'}"
    )
    if not helps:
        return None
    name = cache_name("labels/{}.arrow", stored, target, version=_VERSION)
    return cached(name, lambda path: write_rows(path, named(target)))
