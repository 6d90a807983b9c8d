"""Putting the columns of features on one scale, by the source's statistics or by each domain's own."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from uda_core.datasets.tables.fences import fences
from uda_core.datasets.tables.format import column_statistics
from uda_core.selection.vectors import MOST_DEVIATIONS
from uda_core.settings import ColumnScaling

Sample = NDArray[np.floating]
_QUANTILES = 128


class Scaler(nn.Module):
    """Maps each column of one domain, whatever other rows come with a row. An exported model holds one.

    With `quantiles`, a value becomes its rank among them. With `low` and `high`, it is held between them.
    Then it loses `mean` and is divided by `scale`. That is in float64, as a mean may dwarf its deviation.
    """

    def __init__(self, statistics: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name, values in statistics.items():
            self.register_buffer(name, values)

    @classmethod
    def of(cls, **statistics: NDArray[np.floating]) -> Self:
        return cls({name: torch.tensor(values).contiguous() for name, values in statistics.items()})

    def forward(self, rows: Tensor) -> Tensor:
        known = dict(self.named_buffers())
        if "quantiles" in known:
            columns = rows.float().T.contiguous()
            # Equal values share the middle of their ranks.
            ranks = [_count(known["quantiles"], columns, or_equal=each) for each in (False, True)]
            rows = (ranks[0] + ranks[1]).T / 2
        if "low" in known:
            rows = rows.double().clamp(known["low"], known["high"])
        return ((rows.double() - known["mean"]) / known["scale"]).float() if known else rows


def _count(quantiles: Tensor, columns: Tensor, *, or_equal: bool) -> Tensor:
    """For each value, how many of its column's quantiles are lower."""
    if not torch.compiler.is_exporting():
        return torch.searchsorted(quantiles, columns, right=or_equal)
    # ONNX has no search, so this is a binary one.
    size, counts = quantiles.shape[1], torch.zeros_like(columns, dtype=torch.int64)
    for bit in reversed(range(size.bit_length())):
        tried = (counts + (1 << bit)).clamp(max=size)
        bound = quantiles.gather(1, tried - 1)
        counts = torch.where(bound <= columns if or_equal else bound < columns, tried, counts)
    return counts


def fit_scaler(
    scaling: ColumnScaling, rows: Sample, source: Sample, weights: NDArray[np.floating] | None = None
) -> Scaler:
    """A domain's scaler, from a sample of its `rows` and one of the source's.

    Scaling each domain by itself assumes that their classes have the same shares. `weights`, given for the
    source's rows, make that so.
    """
    if scaling == "ranks":
        return _ranking(rows, weights)
    if scaling == "domain":
        return _standardising(rows, rows, weights)
    return _standardising(rows, source, None) if scaling == "source" else _fencing(rows)


def _fencing(rows: Sample) -> Scaler:
    low, high = fences(rows)
    return Scaler.of(low=low, high=high, mean=np.zeros_like(low), scale=np.ones_like(low))


def _standardising(rows: Sample, by: Sample, weights: NDArray[np.floating] | None) -> Scaler:
    low, high = fences(by)
    mean, scale = column_statistics(by.clip(low, high), weights)
    # Around the domain's own middle, so that a shifted domain keeps its shape.
    middle, reach = np.median(rows, axis=0).astype(np.float64), MOST_DEVIATIONS * scale
    return Scaler.of(low=middle - reach, high=middle + reach, mean=mean, scale=scale)


def _ranking(rows: Sample, weights: NDArray[np.floating] | None) -> Scaler:
    shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    quantiles = np.quantile(rows.astype(np.float32), shares, axis=0, method="inverted_cdf", weights=weights)
    # Evenly spread ranks have this mean and deviation.
    mean, scale = (np.full(rows.shape[1], _QUANTILES / divisor) for divisor in (2, 12**0.5))
    return Scaler.of(quantiles=quantiles.T, mean=mean, scale=scale)
