"""Deep Adaptation Network (Long et al. 2015): align the features' distributions by MMD."""

from typing import Annotated

from pydantic import Field
from torch import nn
from torch.nn import functional

from uda_core.losses.mmd import mmd
from uda_core.methods.base import Method
from uda_core.methods.step import Batch, Objective
from uda_core.models.heads import dense
from uda_core.settings import LearningRate, RateDecay, Search, Settings


class DANSettings(Settings):
    lr: LearningRate = 0.003
    lr_decay: RateDecay = 3
    mmd_weight: Annotated[float, Search(0.1, 10, log=True)] = Field(default=1, ge=0)
    """Weight of the MMD."""


class DAN(Method[DANSettings]):
    settings_class = DANSettings

    def make_bottleneck(self, inputs: int) -> nn.Module:
        return dense(inputs, self.width, batch_norm=False, dropout=0.5)

    def objective(self, batch: Batch) -> Objective:
        features, logits = self.classify(batch.joint())
        source_loss = functional.cross_entropy(logits.chunk(2)[0], batch.labels)
        discrepancy = mmd(*features.chunk(2), unbiased=True)
        terms = {"source_loss": source_loss, "discrepancy_loss": discrepancy}
        return Objective(source_loss + self.settings.mmd_weight * discrepancy, terms, features, logits)
