"""A shipped method's predicting layers as plain data, and the network that such data describes."""

from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor, nn

from uda_core.export.card import Layer
from uda_core.models.heads import WeightedSum


def describe(module: nn.Module, name: str) -> Iterator[Layer]:
    """What `module` does when it predicts. `name` is the prefix of its weights."""
    if isinstance(module, nn.Sequential):
        for part, child in module.named_children():
            yield from describe(child, f"{name}.{part}")
    elif isinstance(module, WeightedSum):
        branches = [
            (weight, list(describe(module.get_submodule(part), f"{name}.{part}")))
            for part, weight in module.branches().items()
        ]
        yield Layer(kind="sum", branches=branches)
    elif isinstance(module, nn.Linear):
        yield Layer(kind="linear", name=name)
    elif isinstance(module, nn.BatchNorm1d):
        yield Layer(kind="batch_norm", name=name)
    elif isinstance(module, nn.ReLU):
        yield Layer(kind="relu")
    elif not isinstance(module, nn.Dropout | nn.Identity):
        raise TypeError(f"the model format has no layer for {type(module).__name__}")


class _Sum(nn.ModuleList):
    def __init__(self, layer: Layer, weights: Mapping[str, Tensor]) -> None:
        super().__init__(build(branch, weights) for _, branch in layer.branches)
        self._factors = [factor for factor, _ in layer.branches]

    def forward(self, inputs: Tensor) -> Tensor:
        terms = [factor * branch(inputs) for factor, branch in zip(self._factors, self, strict=True)]
        return torch.stack(terms).sum(0)


def build(layers: Sequence[Layer], weights: Mapping[str, Tensor]) -> nn.Sequential:
    """Sizes come from the weights. Raises KeyError if one is missing."""
    return nn.Sequential(*(_build(layer, weights) for layer in layers))


def _build(layer: Layer, weights: Mapping[str, Tensor]) -> nn.Module:
    if layer.kind == "relu":
        return nn.ReLU()
    if layer.kind == "sum":
        return _Sum(layer, weights)
    shape = weights[f"{layer.name}.weight"].shape
    module = nn.Linear(shape[1], shape[0]) if layer.kind == "linear" else nn.BatchNorm1d(shape[0])
    module.load_state_dict({part: weights[f"{layer.name}.{part}"] for part in module.state_dict()})
    return module
