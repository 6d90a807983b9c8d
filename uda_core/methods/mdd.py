"""Margin Disparity Discrepancy (Zhang et al. 2019). Lines and equations are those of E-MixNet's paper."""

from typing import Annotated

from pydantic import Field
from torch import nn
from torch.nn import functional

from uda_core.losses.disparity import margin_disparity
from uda_core.losses.reversal import ramp, reverse_gradient
from uda_core.methods.base import Method
from uda_core.methods.step import Batch, Objective
from uda_core.models.heads import dense, initialised, perceptron
from uda_core.settings import Bottleneck, LearningRate, Search, Settings


class MDDSettings(Settings):
    lr: LearningRate = 0.004
    bottleneck: Bottleneck = 1024
    head_width: int = Field(default=1024, ge=1, le=16384)
    """Hidden width of the classifier, the adversary and the proxy's head."""
    small_head_weights: bool = True
    """Start the heads at N(0, 0.01²), as MDD does. A net trained from scratch never learns behind those."""
    gamma: Annotated[float, Search(1, 16, log=True)] = Field(default=4, gt=0)
    """γ, the margin: the weight of the adversary's source term."""
    eta0: Annotated[float, Search(0.02, 1, log=True)] = Field(default=0.1, ge=0)
    """η₀, the final strength of the gradient that the adversary reverses into the encoder."""


class MDD(Method[MDDSettings]):
    settings_class = MDDSettings

    def make_bottleneck(self, inputs: int) -> nn.Module:
        return initialised(dense(inputs, self.width, batch_norm=True, dropout=0.5), std=0.005, bias=0.1)

    def make_head(self) -> nn.Module:
        head = perceptron(self.width, self.settings.head_width, self.size.classes, dropout=0.5)
        return initialised(head, std=0.01, bias=0) if self.settings.small_head_weights else head

    def build(self) -> None:
        self.adversary = self.make_head()

    def objective(self, batch: Batch) -> Objective:
        features, logits = self.classify(batch.joint())
        source, target = logits.chunk(2)

        # Line 5, Eq 14.
        source_loss = functional.cross_entropy(source, batch.labels)

        # Line 6, Eq 15. In Eq 17 only the encoder sees η, so it scales the reversed gradient.
        eta = self.settings.eta0 * ramp(batch.progress)
        source_adversary, target_adversary = self.adversary(reverse_gradient(features, eta)).chunk(2)
        disparity = margin_disparity(source, source_adversary, target, target_adversary, self.settings.gamma)

        terms = {"source_loss": source_loss, "disparity_loss": disparity}
        return Objective(source_loss + disparity, terms, features, logits)
