"""Training on the source alone: what every adaptation method has to beat."""

from torch.nn import functional

from uda_core.methods.base import Method
from uda_core.methods.step import Batch, Objective
from uda_core.settings import Bottleneck, LearningRate, RateDecay, Settings, Steps


class SourceOnlySettings(Settings):
    steps: Steps = 2500
    lr: LearningRate = 0.001
    lr_decay: RateDecay = 0.75
    bottleneck: Bottleneck = 0


class SourceOnly(Method[SourceOnlySettings]):
    settings_class = SourceOnlySettings

    def objective(self, batch: Batch) -> Objective:
        # Target rows stay out of the network: BatchNorm's statistics alone would adapt it.
        features, logits = self.classify(batch.source)
        loss = functional.cross_entropy(logits, batch.labels)
        return Objective(loss, {"source_loss": loss}, features, logits)
