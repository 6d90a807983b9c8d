"""A task's rows under a run's scaling. The first run that needs them puts them in its machine's cache."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file

from uda_core.cache import cache_file, cache_name, cached
from uda_core.inputs.base import BATCH, Input
from uda_core.inputs.rows import Rows, write_rows
from uda_core.inputs.scaling import Scaler, fit_scalers
from uda_core.selection.geometry import ANCHORS
from uda_core.settings import ColumnScaling

_VERSION = 1


@dataclass(frozen=True)
class Scaled:
    """A domain's scaler, by its name in the cache. None leaves the rows as they are."""

    name: str | None = None

    @property
    def scaler(self) -> Scaler:
        return Scaler(load_file(cache_file(self.name)) if self.name else {})

    def rows(self, unscaled: str) -> Rows:
        rows = Rows(cache_file(unscaled))

        def write(path: Path) -> None:
            batches = map(self.scaler, map(torch.from_numpy, rows.batches(8 * BATCH)))
            write_rows(path, (row for batch in batches for row in batch.numpy()), rows.title)

        if self.name is None:
            return rows
        name = cache_name("tables/{}.arrow", unscaled, self.name, version=_VERSION)
        return Rows(cache_file(cached(name, write, size=4 * len(rows) * rows.shape[0])))


def scale_domains(
    kind: Input, scaling: ColumnScaling, source: str, target: str, weights: NDArray[np.float64] | None = None
) -> tuple[Scaled, Scaled]:
    """`source` and `target` are names in the cache, and `weights` are those of the source's rows."""
    if scaling == "none" and not kind.may_be_measurements:
        return Scaled(), Scaled()
    sampled = weights[:ANCHORS] if weights is not None and scaling in ("domain", "ranks") else None

    def write(side: int, path: Path) -> None:
        samples = (Rows(cache_file(name)).first(ANCHORS).astype(np.float32) for name in (source, target))
        save_file(fit_scalers(scaling, next(samples), next(samples), sampled)[side].state_dict(), path)

    key = (scaling, source, target, None if sampled is None else sampled.tolist())
    names = (cache_name("geometry/{}.safetensors", side, *key, version=_VERSION) for side in (0, 1))
    first, second = (Scaled(cached(name, partial(write, side))) for side, name in enumerate(names))
    return first, second
