"""Multi-Adversarial Domain Adaptation (Pei et al. 2018): DANN with a discriminator for each class."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from uda_core.losses.adversarial import domain_loss
from uda_core.losses.reversal import reverse_gradient
from uda_core.methods.dann import DANN, DANNSettings
from uda_core.models.heads import Dropout
from uda_core.settings import RateDecay, Search


class MADASettings(DANNSettings):
    lr_decay: RateDecay = 6
    domain_weight: Annotated[float, Search(0.2, 5, log=True)] = Field(default=0.3, ge=0)
    """Weight of each discriminator's loss."""
    reversal: Annotated[float, Search(0.03, 2, log=True)] = Field(default=0.06, ge=0)
    """Final strength of the gradient that the discriminators reverse into the encoder and the classifier."""


class StackedLinear(nn.Module):
    """`count` Linear layers in one product: (count, N, inputs) -> (count, N, outputs)."""

    def __init__(self, count: int, inputs: int, outputs: int) -> None:
        super().__init__()
        # He's weights: most of a discriminator's inputs are near zero, and behind smaller ones it stalls.
        self.weight = nn.Parameter(torch.randn(count, inputs, outputs) * (2 / inputs) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(count, 1, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs, self.weight)


class MADA(DANN):
    settings_class = MADASettings
    settings: MADASettings

    def build(self) -> None:
        classes, hidden = self.size.classes, self.settings.discriminator_width
        self.discriminator = nn.Sequential()
        for inputs in (self.width, hidden):
            self.discriminator.extend([StackedLinear(classes, inputs, hidden), nn.ReLU(), Dropout(0.5)])
        self.discriminator.append(StackedLinear(classes, hidden, 1))

    def discriminate(self, features: Tensor, logits: Tensor, reversal: float | Tensor) -> Tensor:
        """The sum of the K losses. The k-th sees q_k z, and the reversed gradient reaches q as well as z."""
        strength = self.settings.reversal * reversal
        features, logits = reverse_gradient(features, strength), reverse_gradient(logits, strength)
        verdicts = self.discriminator(logits.softmax(1).T.contiguous()[:, :, None] * features)
        return self.size.classes * domain_loss(verdicts.transpose(0, 1).flatten())
