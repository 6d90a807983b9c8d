"""Reading models of earlier formats. Each step turns one format's card and weights into the next one's.

The steps work on plain JSON and on the weights' names, so that no later change to the code can alter them.
"""

import re
from collections.abc import Callable, Collection
from typing import Any

import torch
from torch import Tensor

Json = dict[str, Any]
Weights = dict[str, Tensor]


def _from_format_1(card: Json, weights: Weights) -> tuple[Json, Weights]:
    """Format 1 had one input, and rebuilt each run's layers from its method and settings."""
    renamed = {_format_2_name(name): value for name, value in weights.items()}
    backbone = card["backbone"]
    if backbone["name"] == "table":
        kind, backbone = "table", None
    else:
        kind = "frozen" if backbone["frozen"] else "pixels"
    members = []
    for number, run in enumerate([card, *card.get("others", ())]):
        member = {"method": run["method"], "origin": run["origin"], "input": 0}
        if run.get("own_method"):
            members.append(member | {"layers": None, "settings": run["settings"]})
        else:
            prefix = f"members.{number}."
            names = [name.removeprefix(prefix) for name in renamed if name.startswith(prefix)]
            members.append(member | {"layers": _chain("encoder.1", names, relu_last=True) + _head(names)})
    for number in range(len(members)) if kind == "table" else ():
        for name in ("mean", "scale"):
            renamed[f"scalers.{number}.{name}"] = torch.tensor(
                card["preprocessing"][name], dtype=torch.float64
            )
    inputs = [{"kind": kind, "backbone": backbone, "preprocessing": card["preprocessing"]}]
    return card | {"format": 2, "inputs": inputs, "members": members}, renamed


def _format_2_name(name: str) -> str:
    if other := re.fullmatch(r"others\.(\d+)\.(.+)", name):
        return f"members.{int(other[1]) + 1}.{other[2]}"
    if name.startswith("frozen."):
        return f"inputs.0.network.{name.removeprefix('frozen.')}"
    return f"members.0.{name}"


def _head(names: Collection[str]) -> list[Json]:
    """GVB's head had a bridge, and MCD's and SWD's were a pair. All others were one chain."""
    for factors in ({"head": 1, "bridge": -1}, {"first": 0.5, "second": 0.5}):
        branches = [(factor, _chain(f"classifier.{part}", names)) for part, factor in factors.items()]
        if all(layers for _, layers in branches):
            return [{"kind": "sum", "branches": branches}]
    return _chain("classifier", names)


def _chain(prefix: str, names: Collection[str], *, relu_last: bool = False) -> list[Json]:
    """Linear layers, each perhaps with a BatchNorm, and with a ReLU before the next."""
    layers: list[Json] = []
    weights = (each for each in names if each.startswith(f"{prefix}.") and each.endswith(".weight"))
    for name in sorted(each.removesuffix(".weight") for each in weights):
        if f"{name}.running_mean" in names:
            layers.append({"kind": "batch_norm", "name": name})
            continue
        if layers:
            layers.append({"kind": "relu"})
        layers.append({"kind": "linear", "name": name})
    return [*layers, {"kind": "relu"}] if layers and relu_last else layers


STEPS: dict[int, Callable[[Json, Weights], tuple[Json, Weights]]] = {1: _from_format_1}
"""By the format that each one reads."""
