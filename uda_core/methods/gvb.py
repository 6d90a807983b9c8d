"""GVB-GD (Cui et al. 2020): align predictions, with vanishing bridges on classifier and discriminator."""

from typing import Annotated

from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from uda_core.losses.adversarial import domain_loss
from uda_core.losses.information import entropy
from uda_core.losses.reversal import ramp, reverse_gradient
from uda_core.methods.base import Method
from uda_core.methods.dann import DANNSettings
from uda_core.methods.step import Batch, Objective
from uda_core.models.heads import WeightedSum, initialised, perceptron
from uda_core.settings import BatchSize, Bottleneck, Crop, RateDecay, Search, Steps


class GVBSettings(DANNSettings):
    steps: Steps = 8000
    batch_size: BatchSize = 36
    lr_decay: RateDecay = 8
    bottleneck: Bottleneck = 0
    crop: Crop = "random"
    bridge_weight: Annotated[float, Search(0.1, 3, log=True)] = Field(default=1, ge=0)
    """Weight of each bridge's mean absolute value."""


class BridgedHead(WeightedSum):
    """A linear head less a linear bridge, which takes up what is peculiar to a domain."""

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.head = nn.Linear(inputs, classes)
        self.bridge = nn.Linear(inputs, classes)

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.head(features) - self.bridge(features)
        return logits

    def branches(self) -> dict[str, float]:
        return {"head": 1, "bridge": -1}


class GVB(Method[GVBSettings]):
    settings_class = GVBSettings
    classifier: BridgedHead

    def make_head(self) -> nn.Module:
        return BridgedHead(self.width, self.size.classes)

    def build(self) -> None:
        hidden = self.settings.discriminator_width
        self.discriminator = perceptron(self.size.classes, hidden, hidden, 2, dropout=0.5)
        # He's weights: under PyTorch's smaller ones, inputs as faint as probabilities fade away.
        for layer in self.discriminator.modules():
            if isinstance(layer, nn.Linear):
                initialised(layer, std=(2 / layer.in_features) ** 0.5, bias=0)

    def objective(self, batch: Batch) -> Objective:
        features, logits = self.classify(batch.joint())
        source_loss = functional.cross_entropy(logits.chunk(2)[0], batch.labels)

        # The reversed gradient flows through the rows' weights too.
        reversed_logits = reverse_gradient(logits, ramp(batch.progress))
        verdicts, domain_bridge = self.discriminator(reversed_logits.softmax(1)).unbind(1)
        domains = domain_loss(verdicts - domain_bridge, (-entropy(reversed_logits)).exp())
        bridges = self.classifier.bridge(features).abs().mean() + domain_bridge.abs().mean()

        loss = source_loss + self.settings.domain_weight * domains + self.settings.bridge_weight * bridges
        terms = {"source_loss": source_loss, "domain_loss": domains, "bridge_loss": bridges}
        return Objective(loss, terms, features, logits)
