"""Adaptive Feature Norm (Xu et al. 2019): lengthen both domains' features, a step at a time."""

import math
from typing import Annotated

from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from uda_core.losses.information import entropy
from uda_core.losses.norms import norm_shortfall
from uda_core.methods.base import Method
from uda_core.methods.step import Batch, Objective
from uda_core.models.heads import Dropout, dense, initialised
from uda_core.settings import Bottleneck, Crop, LearningRate, RateDecay, Search, Settings


class AFNSettings(Settings):
    lr: LearningRate = 0.001
    lr_decay: RateDecay = 0
    bottleneck: Bottleneck = 1000
    crop: Crop = "random"
    norm_weight: Annotated[float, Search(0.002, 0.2, log=True)] = Field(default=0.05, ge=0)
    """Weight of each domain's norm loss."""
    norm_step: float = Field(default=1, ge=0)
    """Δr, how much longer a feature is asked to be. Only its product with `norm_weight` matters."""
    entropy_weight: Annotated[float, Search(0.01, 1, log=True)] = Field(default=0.1, ge=0)
    """Weight of the entropy of the target's predictions."""


class NormKeepingDropout(Dropout):
    """Keeps the expected squared norm, where plain dropout keeps the mean."""

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(inputs) * math.sqrt(1 - self.p) if self.training else inputs


class AFN(Method[AFNSettings]):
    settings_class = AFNSettings

    def make_bottleneck(self, inputs: int) -> nn.Module:
        neck = dense(inputs, self.width, batch_norm=True).append(NormKeepingDropout(0.5))
        return initialised(neck, std=0.01, bias=0)

    def make_head(self) -> nn.Module:
        return initialised(super().make_head(), std=0.01, bias=0)

    def objective(self, batch: Batch) -> Objective:
        features, logits = self.classify(batch.joint())
        source, target = logits.chunk(2)
        source_loss = functional.cross_entropy(source, batch.labels)
        norms, uncertainty = features.norm(dim=1), entropy(target).mean()
        loss = (
            source_loss
            + 2 * self.settings.norm_weight * norm_shortfall(norms, self.settings.norm_step)
            + self.settings.entropy_weight * uncertainty
        )
        terms = {"source_loss": source_loss, "entropy_loss": uncertainty, "feature_norm": norms.mean()}
        return Objective(loss, terms, features, logits)
