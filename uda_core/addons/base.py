"""What an add-on may do in a run."""

from abc import ABC, abstractmethod
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from uda_core.inputs.prepared import TaskData
from uda_core.inputs.spec import Mode
from uda_core.methods.base import Method
from uda_core.methods.step import AddedLoss, Batch, Objective
from uda_core.models.heads import running_statistics_kept
from uda_core.settings import Search, Strict


class ConfidenceSettings(Strict):
    """Shared by the add-ons that trust only confident predictions."""

    confidence: Annotated[float, Search(0.6, 0.99)] = Field(default=0.9, ge=0, le=1)
    """The least probability at which a target row joins the proxy's pool, or labels its second view."""


class Addon:
    """A run makes one of each add-on that is switched on, after its method and before the optimisers."""

    name: ClassVar[str]
    """Of its part of a checkpoint."""
    settings_class: ClassVar[type[Strict]]
    switch: ClassVar[str]
    """The setting that turns it on, by being true or above 0."""
    adapts: ClassVar[bool] = True
    """Whether it learns from the target."""
    warmup_share: ClassVar[float] = 0
    """The share of a run before its loss is on."""

    def __init__(self, method: Method[Any], data: TaskData) -> None:
        self.method = method
        self.data = data
        self.state: dict[str, Tensor] = {}
        """All that it remembers between steps. Checkpoints hold it."""
        self.set_up()

    def set_up(self) -> None:
        """To add a loss, append it to `method.added_losses`. To add a network, give it to the method."""

    @classmethod
    def check_mode(cls, mode: Mode) -> None:
        """Raise InputError if it cannot work on this kind of run."""

    def before_step(self, batch: Batch, step: int, random: torch.Generator) -> None:
        """`random` is the stream that augmented `batch`. Keep what the loss needs in tensor attributes."""

    def after_step(self, steps_done: int) -> None:
        """The optimisers have just stepped."""


class SelfTraining(Addon, ABC):
    """Trains a model on labels of its own making. Its switch weighs its loss, which fades in."""

    # Early labels are poor, and a model that learns them goes on to confirm them.
    warmup_share = 0.15
    full_strength = 0.6

    def set_up(self) -> None:
        self.method.added_losses.append(self.loss)

    @abstractmethod
    def risk(self, target_logits: Tensor) -> Tensor:
        """The unweighted loss."""

    def loss(self, batch: Batch, objective: Objective) -> AddedLoss:
        encoder, classifier, size = self.method.encoder, self.method.classifier, len(batch.labels)
        # BatchNorm's running statistics must come from the method's own passes alone.
        with running_statistics_kept(encoder), running_statistics_kept(classifier):
            saw_target = len(objective.features) > size
            risk = self.risk(classifier(objective.features[size:] if saw_target else encoder(batch.target)))
        faded = (batch.progress - self.warmup_share) / (self.full_strength - self.warmup_share)
        faded = faded.clamp(0, 1) if isinstance(faded, Tensor) else min(1, max(0, faded))
        weighted = getattr(self.method.settings, self.switch) * risk
        return AddedLoss(faded * weighted, {self.switch.replace("_weight", "_loss"): risk})
