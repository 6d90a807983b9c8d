"""Adversarial Discriminative Domain Adaptation (Tzeng et al. 2017): learn the source, then imitate it."""

import math
from copy import deepcopy
from typing import Annotated

import torch
from pydantic import Field
from torch.nn import functional

from uda_core.losses.adversarial import domain_loss
from uda_core.losses.reversal import ramp, reverse_gradient
from uda_core.methods.base import Method
from uda_core.methods.step import Batch, Objective
from uda_core.models.heads import perceptron
from uda_core.settings import LearningRate, RateDecay, Search, Settings, Steps, WeightDecay


class ADDASettings(Settings):
    steps: Steps = 23_000
    lr: LearningRate = 0.001
    lr_decay: RateDecay = 6.9
    weight_decay: WeightDecay = 1e-3
    discriminator_width: int = Field(default=1024, ge=1, le=16384)
    """Width of the discriminator's two hidden layers."""
    source_share: Annotated[float, Search(0.1, 0.8)] = Field(default=0.13, gt=0, lt=1)
    """The share of the run that trains on the source, before the target's encoder is adapted."""
    reversal: Annotated[float, Search(0.02, 4, log=True)] = Field(default=2, ge=0)
    """Final strength of the gradient that the discriminator reverses into the target's encoder."""

    def warmup_share(self) -> float:
        return self.source_share


class ADDA(Method[ADDASettings]):
    """`encoder` learns the source, leaves a fixed copy in `source_encoder`, and becomes the target's."""

    settings_class = ADDASettings
    steps_are_alike = False

    def build(self) -> None:
        hidden = self.settings.discriminator_width
        self.discriminator = perceptron(self.width, hidden, hidden, 1, batch_norm=True)
        self.source_encoder = deepcopy(self.encoder).requires_grad_(False)

    def objective(self, batch: Batch) -> Objective:
        steps = self.settings.steps
        source_steps = math.ceil(self.settings.source_share * steps)
        adapted_steps = round(float(batch.progress) * steps) - source_steps
        if adapted_steps < 0:
            return self._learn_source(batch)
        if adapted_steps == 0:
            self.source_encoder.load_state_dict(self.encoder.state_dict())
        return self._adapt(batch, adapted_steps / (steps - source_steps))

    def _learn_source(self, batch: Batch) -> Objective:
        features, logits = self.classify(batch.source)
        loss = functional.cross_entropy(logits, batch.labels)
        return Objective(loss, {"source_loss": loss, "domain_loss": torch.zeros_like(loss)}, features, logits)

    def _adapt(self, batch: Batch, progress: float) -> Objective:
        features = torch.cat([self.source_encoder(batch.source), self.encoder(batch.target)])
        reversal = self.settings.reversal * ramp(progress)
        loss = domain_loss(self.discriminator(reverse_gradient(features, reversal)))
        with torch.no_grad():
            logits = self.classifier(features)
        source_loss = functional.cross_entropy(logits.chunk(2)[0], batch.labels)
        return Objective(loss, {"source_loss": source_loss, "domain_loss": loss}, features, logits)
