"""The part of a model that measures how much a row resembles the source, as `selection.resemblance` does."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from uda_core.inputs.scaling import Scaler
from uda_core.selection.geometry import SCALING, Geometry
from uda_core.selection.vectors import Matrix


class NearestPrototype(nn.Module):
    """Projects rows as their geometry does, and gives each one's cosine with the nearest prototype."""

    mean: Tensor
    axes: Tensor
    prototypes: Tensor

    def __init__(self, state: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.scaler = Scaler({name: state[f"scaler.{name}"] for name in SCALING if f"scaler.{name}" in state})
        for name in ("mean", "axes", "prototypes"):
            self.register_buffer(name, state[name])

    @staticmethod
    def state_of(space: Geometry, prototypes: Matrix) -> dict[str, Tensor]:
        state = {"mean": space.mean, "axes": space.axes, "prototypes": prototypes}
        scaler = () if space.scaling is None else zip(SCALING, space.scaling, strict=True)
        return {name: torch.tensor(each).float() for name, each in state.items()} | {
            f"scaler.{name}": torch.tensor(each) for name, each in scaler
        }

    def forward(self, rows: Tensor) -> Tensor:
        scaled = self.scaler(rows)
        evened = functional.normalize(scaled.sign() * scaled.abs().sqrt())
        cosines = (functional.normalize((evened - self.mean) @ self.axes) @ self.prototypes.T).amax(1)
        if not (fences := dict(self.scaler.named_buffers())):
            return cosines
        # A direction says nothing of size, and among a few columns every direction is near some prototype.
        return cosines * ((rows.double() >= fences["low"]) & (rows.double() <= fences["high"])).float().mean(
            1
        )
