"""What the add-ons share that train a model on labels of its own making. Neither is in the papers."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor

from uda_core.addons.base import Addon
from uda_core.inputs.prepared import TaskData
from uda_core.methods.base import Method
from uda_core.methods.step import AddedLoss, Batch, Objective
from uda_core.models.heads import running_statistics_kept

_FULL_STRENGTH = 0.6


class SelfTraining(Addon, ABC):
    """Its switch is the weight of its loss, which fades in after the warm-up."""

    # Early labels are poor, and a model that learns them goes on to confirm them.
    warmup_share = 0.15

    def __init__(self, method: Method[Any], data: TaskData) -> None:
        super().__init__(method, data)
        method.added_losses.append(self.loss)

    @abstractmethod
    def risk(self, target_logits: Tensor) -> Tensor:
        """The unweighted loss."""

    def loss(self, batch: Batch, objective: Objective) -> AddedLoss:
        encoder, classifier, size = self.method.encoder, self.method.classifier, len(batch.labels)
        # BatchNorm's running statistics must come from the method's own passes alone.
        with running_statistics_kept(encoder), running_statistics_kept(classifier):
            saw_target = len(objective.features) > size
            risk = self.risk(classifier(objective.features[size:] if saw_target else encoder(batch.target)))
        faded = (batch.progress - self.warmup_share) / (_FULL_STRENGTH - self.warmup_share)
        weighted = getattr(self.method.settings, self.switch) * risk
        return AddedLoss(min(1, max(0, faded)) * weighted, {self.switch.replace("_weight", "_loss"): risk})
