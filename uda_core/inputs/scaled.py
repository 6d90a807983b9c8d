"""A task's rows under a run's scaling. The first run that needs them puts them in its machine's cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file

from uda_core.cache import cache_file, cache_name, cached
from uda_core.inputs.base import BATCH, Input
from uda_core.inputs.rows import Rows, write_rows
from uda_core.inputs.scaling import Scaler, fit_scaler
from uda_core.selection.geometry import ANCHORS
from uda_core.settings import ColumnScaling

_VERSION = 1


@dataclass(frozen=True)
class Scaled:
    """A domain's scaler, by its name in the cache. Without one, the rows stay as they are."""

    names: tuple[str, ...] = ()
    """Several sources may each have their own."""
    parts: str | None = None
    """Then this file says which of them each row takes."""

    @property
    def scaler(self) -> Scaler:
        return Scaler(load_file(cache_file(self.names[0])) if self.names else {})

    def rows(self, unscaled: str) -> Rows:
        rows = Rows(cache_file(unscaled))

        def scaled() -> Iterator[NDArray[np.float32]]:
            scalers, size = [Scaler(load_file(cache_file(name))) for name in self.names], 8 * BATCH
            parts = read_parts(self.parts, len(rows))
            for start, batch in zip(count(0, size), rows.batches(size)):
                versions = np.stack([scaler(torch.from_numpy(batch)) for scaler in scalers])
                yield from versions[parts[start : start + size], range(len(batch))]

        if not self.names:
            return rows
        name = cache_name("tables/{}.arrow", unscaled, self.names, version=_VERSION)
        cached(name, lambda path: write_rows(path, scaled(), rows.title), size=4 * len(rows) * rows.shape[0])
        return Rows(cache_file(name))


def read_parts(name: str | None, rows: int) -> NDArray[np.int64]:
    """For each of a source's first `rows`, the number of the domain that it came from."""
    return Rows(cache_file(name)).first(rows)[:, 0] if name else np.zeros(rows, np.int64)


def scale_domains(
    kind: Input,
    scaling: ColumnScaling,
    source: str,
    target: str,
    weights: NDArray[np.float64] | None = None,
    parts: str | None = None,
) -> tuple[Scaled, Scaled]:
    """`source`, `target` and `parts` are names in the cache, and `weights` are those of the source's rows."""
    if scaling == "none" and not kind.may_be_measurements:
        return Scaled(), Scaled()
    if scaling not in ("domain", "ranks"):
        weights, parts = None, None
    source_rows = Rows(cache_file(source))
    numbers = read_parts(parts, len(source_rows))

    def fitted(side: int, part: int) -> str:
        sample = np.flatnonzero(numbers == part)[:ANCHORS]
        sampled = None if weights is None or side else weights[sample]

        def write(path: Path) -> None:
            of_source = source_rows.take(sample.tolist()).astype(np.float32)
            rows = Rows(cache_file(target)).first(ANCHORS).astype(np.float32) if side else of_source
            save_file(fit_scaler(scaling, rows, of_source, sampled).state_dict(), path)

        key = (side, part, parts, scaling, source, target, None if sampled is None else sampled.tolist())
        return cached(cache_name("geometry/{}.safetensors", *key, version=_VERSION), write)

    return Scaled(tuple(fitted(0, part) for part in range(numbers.max() + 1)), parts), Scaled((fitted(1, 0),))
