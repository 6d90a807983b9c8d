"""Residual Transfer Network (Long et al. 2016): the source's classifier is the target's plus a residual."""

from typing import Annotated

from pydantic import Field
from torch import nn
from torch.nn import functional

from uda_core.losses.information import entropy
from uda_core.losses.product_kernels import tensor_mmd
from uda_core.losses.reversal import ramp
from uda_core.methods.base import Method
from uda_core.methods.step import Batch, Objective
from uda_core.models.heads import dense, initialised, perceptron
from uda_core.settings import BatchSize, Bottleneck, RateDecay, Search, Settings, Steps


class RTNSettings(Settings):
    steps: Steps = 20_000
    batch_size: BatchSize = 64
    lr_decay: RateDecay = 20
    bottleneck: Bottleneck = 128
    mmd_weight: Annotated[float, Search(0.1, 10, log=True)] = Field(default=1, ge=0)
    """Weight of the MMD."""
    entropy_weight: Annotated[float, Search(0.02, 1, log=True)] = Field(default=0.1, ge=0)
    """Final weight of the entropy of the target's predictions."""


class RTN(Method[RTNSettings]):
    """`classifier` is the target's, which predicts."""

    settings_class = RTNSettings

    def make_bottleneck(self, inputs: int) -> nn.Module:
        return dense(inputs, self.width, batch_norm=False)

    def build(self) -> None:
        classes = self.size.classes
        self.residual = initialised(perceptron(classes, classes, classes), std=0.01, bias=0)

    def objective(self, batch: Batch) -> Objective:
        features, logits = self.classify(batch.joint())
        source, target = logits.chunk(2)
        source_loss = functional.cross_entropy(source + self.residual(source), batch.labels)
        discrepancy, uncertainty = tensor_mmd(features, logits), entropy(target).mean()
        loss = (
            source_loss
            + self.settings.mmd_weight * discrepancy
            + self.settings.entropy_weight * ramp(batch.progress) * uncertainty
        )
        terms = {"source_loss": source_loss, "discrepancy_loss": discrepancy, "entropy_loss": uncertainty}
        return Objective(loss, terms, features, logits)
