"""Batch Nuclear-norm Maximization (Cui et al. 2020): target predictions that are certain and varied."""

from typing import Annotated

from pydantic import Field
from torch import Tensor
from torch.nn import functional

from uda_core.losses.information import mean_singular_value
from uda_core.methods.base import Method
from uda_core.methods.step import Batch, Objective
from uda_core.settings import BatchSize, Bottleneck, Crop, RateDecay, Search, Settings, Steps, WeightDecay


class BNMSettings(Settings):
    steps: Steps = 6000
    batch_size: BatchSize = 36
    lr_decay: RateDecay = 6
    weight_decay: WeightDecay = 1e-3
    bottleneck: Bottleneck = 0
    crop: Crop = "random"
    target_weight: Annotated[float, Search(0.1, 5, log=True)] = Field(default=1, ge=0)
    """Weight of the loss on the target's predictions."""


class BNM(Method[BNMSettings]):
    settings_class = BNMSettings

    def target_loss(self, logits: Tensor) -> Tensor:
        return -mean_singular_value(logits)

    def objective(self, batch: Batch) -> Objective:
        features, logits = self.classify(batch.joint())
        source, target = logits.chunk(2)
        source_loss, target_loss = functional.cross_entropy(source, batch.labels), self.target_loss(target)
        terms = {"source_loss": source_loss, "target_loss": target_loss}
        return Objective(source_loss + self.settings.target_weight * target_loss, terms, features, logits)
