"""What all methods share: an encoder G, a classifier C, and one SGD step on the loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from uda_core.methods.step import AddedLoss, Batch, Objective
from uda_core.models.backbones import Backbone
from uda_core.models.heads import dense
from uda_core.settings import Settings

PREDICTING = ("encoder.", "classifier.")
"""Prefixes of the weights that a prediction needs. Adversaries and the like serve only in training."""


@dataclass(frozen=True)
class TaskSize:
    classes: int
    source_rows: int
    target_rows: int


class Method[S: Settings](nn.Module, ABC):
    """A subclass gives `objective`. It may add networks in `build`, and own the whole step in `update`."""

    settings_class: ClassVar[type[Settings]] = Settings
    steps_are_alike: ClassVar[bool] = True
    """Every step runs the same operations, so a GPU can replay them. A user's method is never replayed."""

    def __init__(self, settings: S, backbone: Backbone, size: TaskSize) -> None:
        super().__init__()
        self.settings = settings
        self.size = size
        self.width = settings.bottleneck or backbone.width
        # The shared networks are made first, so arms with one seed start from the same weights.
        neck = self.make_bottleneck(backbone.width) if settings.bottleneck else nn.Identity()
        self.encoder = nn.Sequential(backbone, neck)
        self.classifier = self.make_head()
        self.build()
        # The training loop fills these in: the add-ons' losses, and then the optimisers.
        self.added_losses: list[Callable[[Batch, Objective], AddedLoss]] = []
        self.optimizers: list[torch.optim.Optimizer] = []
        self.loss_scaler = torch.GradScaler(enabled=False)

    def make_bottleneck(self, inputs: int) -> nn.Module:
        return dense(inputs, self.width, batch_norm=True)

    def make_head(self) -> nn.Module:
        return nn.Linear(self.width, self.size.classes)

    def build(self) -> None:
        """Add the method's own networks and buffers."""

    def make_optimizers(self) -> list[torch.optim.Optimizer]:
        """The loop decays each group's rate, from its own or else `lr_ratio` times the setting `lr`."""
        backbone = list(self.encoder[0].parameters())
        in_backbone = set(backbone)
        groups = [
            {"params": backbone, "lr_ratio": self.settings.backbone_lr_ratio},
            {"params": [each for each in self.parameters() if each not in in_backbone], "lr_ratio": 1},
        ]
        sgd = torch.optim.SGD(
            [group for group in groups if group["params"]],
            lr=self.settings.lr,
            momentum=self.settings.momentum,
            weight_decay=self.settings.weight_decay,
            nesterov=True,
            fused=True,
        )
        # Fused SGD fails on a step in which some parameters have momentum and others start.
        for parameter in self.parameters():
            if parameter.requires_grad:
                sgd.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        return [sgd]

    @abstractmethod
    def objective(self, batch: Batch) -> Objective:
        """The loss of one batch. Keep shapes fixed, and never wait for the device (no `.item()`)."""

    def update(self, batch: Batch) -> dict[str, Tensor]:
        """Train on one batch, and return scalars to log."""
        objective = self.objective(batch)
        loss, terms = objective.loss, objective.terms
        for added_loss in self.added_losses:
            added = added_loss(batch, objective)
            loss, terms = loss + added.loss, terms | added.terms
        self.descend(loss)
        return {"loss": loss, **terms}

    def descend(self, loss: Tensor, *networks: nn.Module) -> None:
        """One optimiser step on `loss`. It trains only `networks` if any are given, and otherwise all."""
        trainable = [each for network in networks for each in network.parameters() if each.requires_grad]
        if networks and not trainable:
            return
        self.loss_scaler.scale(loss).backward(inputs=trainable or None)
        for optimizer in self.optimizers:
            self.loss_scaler.step(optimizer)
            optimizer.zero_grad()
        self.loss_scaler.update()

    def classify(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Features G(x) and logits C(G(x))."""
        features = self.encoder(inputs)
        return features, self.classifier(features)


@torch.inference_mode()
def outputs(method: Method[Any], batches: Iterable[Tensor], *, features: bool = False) -> NDArray[np.float32]:
    """The logits of all the batches' rows, or their features, as in evaluation."""
    method.eval()
    pieces = [method.classify(inputs)[0 if features else 1] for inputs in batches]
    method.train()
    return torch.cat(pieces).cpu().numpy()
