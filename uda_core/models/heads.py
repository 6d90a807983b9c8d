"""The layers that follow a backbone."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules.batchnorm import _BatchNorm

_WIDE = 1024 * 1024


class Dropout(nn.Dropout):
    """On a CPU, uniform numbers are drawn five times faster than PyTorch's Bernoulli ones."""

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.is_cuda or not self.training:
            return super().forward(inputs)
        kept = torch.rand(inputs.shape, device=inputs.device).ge_(self.p).div_(1 - self.p)
        return inputs * kept.to(inputs.dtype)


class Hidden(nn.Linear):
    """A hidden layer. A wide one may train in bf16, where that saves more than converting it costs."""

    may_use_bf16 = False

    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.may_use_bf16 and self.training and self.weight.numel() >= _WIDE):
            return super().forward(inputs)
        return functional.linear(inputs.bfloat16(), self.weight.bfloat16(), self.bias.bfloat16()).float()


class WeightedSum(nn.Module, ABC):
    """A head whose output is a weighted sum of its children's. Exporting needs to know that."""

    @abstractmethod
    def branches(self) -> dict[str, float]:
        """The weight of each child, by its name."""


def dense(inputs: int, outputs: int, *, batch_norm: bool, dropout: float = 0) -> nn.Sequential:
    """Linear, then BatchNorm if asked for, ReLU, and dropout if asked for."""
    return nn.Sequential(
        Hidden(inputs, outputs),
        *([nn.BatchNorm1d(outputs)] if batch_norm else []),
        nn.ReLU(),
        *([Dropout(dropout)] if dropout else []),
    )


def perceptron(*widths: int, batch_norm: bool = False, dropout: float = 0) -> nn.Sequential:
    """Dense layers through `widths`, of which the last is plain Linear."""
    hidden = (dense(*pair, batch_norm=batch_norm, dropout=dropout) for pair in pairwise(widths[:-1]))
    return nn.Sequential(*hidden, nn.Linear(widths[-2], widths[-1]))


def initialised(network: nn.Module, *, std: float, bias: float) -> nn.Module:
    """`network`, with normal weights and a constant bias in each Linear layer."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=std)
            nn.init.constant_(layer.bias, bias)
    return network


@contextmanager
def running_statistics_kept(network: nn.Module) -> Iterator[None]:
    """BatchNorm normalises by the batch as usual, but remembers nothing of it."""
    norms = [part for part in network.modules() if isinstance(part, _BatchNorm) and part.track_running_stats]
    for norm in norms:
        norm.track_running_stats = False
    try:
        yield
    finally:
        for norm in norms:
            norm.track_running_stats = True
