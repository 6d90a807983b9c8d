"""Domain-Adversarial Neural Network (Ganin et al. 2016): features that fool a domain discriminator."""

from typing import Annotated

from pydantic import Field
from torch import Tensor
from torch.nn import functional

from uda_core.losses.adversarial import domain_loss
from uda_core.losses.reversal import ramp, reverse_gradient
from uda_core.methods.base import Method
from uda_core.methods.step import Batch, Objective
from uda_core.models.heads import perceptron
from uda_core.settings import RateDecay, Search, Settings, Steps, WeightDecay


class DANNSettings(Settings):
    steps: Steps = 20_000
    lr_decay: RateDecay = 20
    weight_decay: WeightDecay = 1e-3
    discriminator_width: int = Field(default=1024, ge=1, le=16384)
    """Width of the discriminator's two hidden layers."""
    domain_weight: Annotated[float, Search(0.1, 3, log=True)] = Field(default=1, ge=0)
    """Weight of the discriminator's loss."""


class DANN(Method[DANNSettings]):
    settings_class = DANNSettings

    def build(self) -> None:
        hidden = self.settings.discriminator_width
        self.discriminator = perceptron(self.discriminator_inputs(), hidden, hidden, 1, batch_norm=True)

    def discriminator_inputs(self) -> int:
        return self.width

    def discriminate(self, features: Tensor, logits: Tensor, reversal: float | Tensor) -> Tensor:
        return domain_loss(self.discriminator(reverse_gradient(features, reversal)))

    def objective(self, batch: Batch) -> Objective:
        features, logits = self.classify(batch.joint())
        source_loss = functional.cross_entropy(logits.chunk(2)[0], batch.labels)
        domains = self.discriminate(features, logits, ramp(batch.progress))
        terms = {"source_loss": source_loss, "domain_loss": domains}
        return Objective(source_loss + self.settings.domain_weight * domains, terms, features, logits)
