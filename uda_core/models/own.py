"""A user's backbone: a Python file whose `build(pretrained)` returns an `nn.Module`.

Only the launching machine calls it with `pretrained=True`. The weights that it then has are stored, and
workers and exported models put those into the bare network.
"""

import hashlib
import inspect
from functools import cache
from pathlib import Path
from types import ModuleType

import torch
from safetensors.torch import save
from torch import Tensor, nn

from uda_core.errors import InputError
from uda_core.files import digest, portable
from uda_core.models.spec import BackboneSpec, Blueprint
from uda_core.own_code import errors_in, read_source, run_source
from uda_core.seeding import seed_torch

_IMAGENET = {"MEAN": (0.485, 0.456, 0.406), "STD": (0.229, 0.224, 0.225)}


class _Adapted(nn.Module):
    """Code that calls `view` needs contiguous inputs, and a method needs flat features."""

    def __init__(self, own: nn.Module) -> None:
        super().__init__()
        self.own = own

    def forward(self, inputs: Tensor) -> Tensor:
        features: Tensor = self.own(inputs.contiguous())
        return features.flatten(1)


@cache
def _module(path: str, source: str) -> ModuleType:
    return run_source(path, source)


def read_own(wanted: BackboneSpec, columns: int | None) -> BackboneSpec:
    """`wanted` with its file's text. `columns` is the width of a table's rows, or None for images."""
    name, source = portable(wanted.name), read_source(Path(wanted.name).expanduser())
    module = _module(name, source)
    if not callable(build := getattr(module, "build", None)) or "pretrained" not in _parameters(build):
        raise InputError(
            f"{name} should define build(pretrained), which returns an nn.Module "
            "and loads its weights only if pretrained is true"
        )
    mean, std = (getattr(module, key, usual) for key, usual in _IMAGENET.items())
    blueprint = Blueprint.parse({"source": source, "mean": mean, "std": std})
    if len(mean) != len(std) or len(mean) not in (1, 3):
        raise InputError(f"{name}: MEAN and STD should both have one value, for grey images, or three")
    spec = wanted.model_copy(update={"name": name, "blueprint": blueprint})
    bare, loaded = (own_weights(spec, columns, pretrained) for pretrained in (False, wanted.pretrained))
    version = digest(source, hashlib.sha256(loaded).hexdigest())
    found = {"pretrained": bare != loaded, "blueprint": blueprint.model_copy(update={"version": version})}
    return spec.model_copy(update=found)


def own_network(spec: BackboneSpec, columns: int | None, pretrained: bool = False) -> nn.Module:
    assert spec.blueprint
    build = _module(spec.name, spec.blueprint.source).build
    with errors_in(spec.name):
        network = build(
            pretrained=pretrained, **{"columns": columns} if "columns" in _parameters(build) else {}
        )
        if not isinstance(network, nn.Module):
            raise InputError(f"{spec.name}: build should return an nn.Module, not {type(network).__name__}")
        shape = [columns] if columns else [len(spec.blueprint.mean), spec.image_size, spec.image_size]
        # A first pass gives lazy layers their sizes.
        with torch.no_grad():
            (adapted := _Adapted(network)).eval()(torch.zeros(2, *shape))
    return adapted


def own_weights(spec: BackboneSpec, columns: int | None, pretrained: bool) -> bytes:
    """As safetensors. Layers that the file leaves random come out the same each time."""
    with torch.random.fork_rng(devices=[]):
        seed_torch(torch.device("cpu"), "frozen backbone")
        state = own_network(spec, columns, pretrained).state_dict()
    return save({name: value.cpu().contiguous().clone() for name, value in state.items()})


def _parameters(build: object) -> list[str]:
    assert callable(build)
    return list(inspect.signature(build).parameters)
