"""Sliced Wasserstein Discrepancy (Lee et al. 2019): MCD with a transport distance between the heads."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from uda_core.losses.disparity import sliced_wasserstein
from uda_core.methods.mcd import MCD, EncoderSteps, MCDSettings
from uda_core.settings import Search

_DIRECTIONS = 128


class SWDSettings(MCDSettings):
    encoder_steps: EncoderSteps = 1
    discrepancy_weight: Annotated[float, Search(0.3, 30, log=True)] = Field(default=3.2, ge=0)
    """Weight of the heads' discrepancy, for each class. That is about a tenth of MCD's."""


class SWD(MCD):
    settings_class = SWDSettings

    def discrepancy(self, first: Tensor, second: Tensor) -> Tensor:
        directions = torch.randn(_DIRECTIONS, self.size.classes, device=first.device)
        return sliced_wasserstein(first, second, directions)
