"""Minimum Class Confusion (Jin et al. 2020): no two classes share the target's predictions."""

from typing import Annotated

from pydantic import Field
from torch.nn import functional

from uda_core.losses.information import class_confusion
from uda_core.methods.base import Method
from uda_core.methods.step import Batch, Objective
from uda_core.settings import BatchSize, Bottleneck, LearningRate, Search, Settings, WeightDecay


class MCCSettings(Settings):
    batch_size: BatchSize = 36
    lr: LearningRate = 0.005
    weight_decay: WeightDecay = 1e-3
    bottleneck: Bottleneck = 1024
    confusion_weight: Annotated[float, Search(0.1, 5, log=True)] = Field(default=1, ge=0)
    """Weight of the class confusion."""
    temperature: Annotated[float, Search(1, 4)] = Field(default=2.5, gt=0)
    """Divides the target's logits, which are otherwise overconfident."""


class MCC(Method[MCCSettings]):
    settings_class = MCCSettings

    def objective(self, batch: Batch) -> Objective:
        features, logits = self.classify(batch.joint())
        source, target = logits.chunk(2)
        source_loss = functional.cross_entropy(source, batch.labels)
        confusion = class_confusion(target / self.settings.temperature)
        terms = {"source_loss": source_loss, "confusion_loss": confusion}
        return Objective(source_loss + self.settings.confusion_weight * confusion, terms, features, logits)
