"""Maximum Classifier Discrepancy (Saito et al. 2018): two heads learn to disagree, the features to agree."""

from typing import Annotated

from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from uda_core.losses.disparity import absolute_difference
from uda_core.losses.information import class_imbalance
from uda_core.methods.base import Method
from uda_core.methods.step import Batch, Objective
from uda_core.models.heads import Dropout, WeightedSum, dense, perceptron, running_statistics_kept
from uda_core.settings import Bottleneck, LearningRate, RateDecay, Search, Settings

EncoderSteps = Annotated[
    int, Field(ge=1, le=100, description="The encoder's steps against the discrepancy, on each batch.")
]


class MCDSettings(Settings):
    lr: LearningRate = 0.001
    lr_decay: RateDecay = 0
    bottleneck: Bottleneck = 0
    head_width: int = Field(default=1024, ge=1, le=16384)
    """Width of each head's two hidden layers."""
    encoder_steps: EncoderSteps = 4
    discrepancy_weight: Annotated[float, Search(0.02, 1.5, log=True)] = Field(default=0.32, ge=0)
    """Weight of the heads' discrepancy, for each class."""
    balance_weight: Annotated[float, Search(0.003, 0.3, log=True)] = Field(default=0.01, ge=0)
    """Weight of the term that spreads the target's predictions over the classes."""


class TwoHeads(WeightedSum):
    """Predicts with the mean of two heads' logits."""

    def __init__(self, inputs: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = (
            nn.Sequential(
                Dropout(0.5),
                dense(inputs, hidden, batch_norm=True, dropout=0.5),
                perceptron(hidden, hidden, classes, batch_norm=True),
            )
            for _ in range(2)
        )

    def both(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.first(features), self.second(features)

    def forward(self, features: Tensor) -> Tensor:
        first, second = self.both(features)
        return (first + second) / 2

    def branches(self) -> dict[str, float]:
        return {"first": 0.5, "second": 0.5}


class MCD(Method[MCDSettings]):
    settings_class = MCDSettings
    classifier: TwoHeads

    def build(self) -> None:
        self.classifier = TwoHeads(self.width, self.settings.head_width, self.size.classes)

    def discrepancy(self, first: Tensor, second: Tensor) -> Tensor:
        """Between the two heads' logits for the target."""
        return absolute_difference(first, second)

    def objective(self, batch: Batch) -> Objective:
        """Step A: everything learns the source."""
        features = self.encoder(batch.joint())
        first, second = self.classifier.both(features)
        loss, terms = self._fit(first, second, batch.labels)
        return Objective(loss, terms, features, (first + second) / 2)

    def update(self, batch: Batch) -> dict[str, Tensor]:
        terms = super().update(batch)
        inputs, size = batch.joint(), len(batch.labels)
        # The discrepancy falls as 1/K. With this factor one weight suits any number of classes.
        weight = self.settings.discrepancy_weight * self.size.classes
        # BatchNorm has seen this batch in step A.
        with running_statistics_kept(self):
            # Step B: the heads disagree on the target, and stay right on the source.
            features = self.encoder(inputs)
            first, second = self.classifier.both(features)
            discrepancy = self.discrepancy(first[size:], second[size:])
            self.descend(self._fit(first, second, batch.labels)[0] - weight * discrepancy, self.classifier)

            # Step C: the encoder makes them agree. Step B left it alone, so those features serve once more.
            for repeat in range(self.settings.encoder_steps):
                first, second = self.classifier.both(self.encoder(inputs) if repeat else features)
                self.descend(weight * self.discrepancy(first[size:], second[size:]), self.encoder)
        return terms | {"discrepancy_loss": discrepancy}

    def _fit(self, first: Tensor, second: Tensor, labels: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        size, risk = len(labels), functional.cross_entropy
        source_loss = risk(first[:size], labels) + risk(second[:size], labels)
        imbalance = class_imbalance(first[size:]) + class_imbalance(second[size:])
        terms = {"source_loss": source_loss, "balance_loss": imbalance}
        return source_loss + self.settings.balance_weight * imbalance, terms
