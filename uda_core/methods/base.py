"""What all methods share: an encoder G, a classifier C, the optional losses, and one SGD step."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import torch
from torch import Tensor, nn

from uda_core.methods.proxy import CombinedRiskProxy
from uda_core.methods.self_training import self_training
from uda_core.methods.step import Batch, Objective
from uda_core.models.backbones import Backbone
from uda_core.models.heads import dense
from uda_core.settings import Settings

S = TypeVar("S", bound=Settings)
PREDICTING = ("encoder.", "classifier.")
"""How the names of the weights that predict begin. Adversaries, generators and the like only train."""


@dataclass(frozen=True)
class TaskSize:
    classes: int
    source_rows: int
    target_rows: int


class Method(nn.Module, ABC, Generic[S]):
    """A subclass gives `objective`. It may add networks in `build`, and own the whole step in `update`."""

    settings_class: ClassVar[type[Settings]] = Settings

    def __init__(self, settings: S, backbone: Backbone, size: TaskSize, device: torch.device) -> None:
        super().__init__()
        self.settings = settings
        self.size = size
        self.width = settings.bottleneck or backbone.width
        # Shared networks come first and the proxy last, so arms with one seed start from the same weights.
        neck = self.make_bottleneck(backbone.width) if settings.bottleneck else nn.Identity()
        self.encoder = nn.Sequential(backbone, neck)
        self.classifier = self.make_head()
        self.build()
        self.proxy = CombinedRiskProxy(self.make_head(), settings) if settings.proxy else None
        self.to(device)
        self.optimizers = self.make_optimizers()

    def make_bottleneck(self, inputs: int) -> nn.Module:
        return dense(inputs, self.width, batch_norm=True)

    def make_head(self) -> nn.Module:
        return nn.Linear(self.width, self.size.classes)

    def build(self) -> None:
        """Add the method's own networks and buffers."""

    def make_optimizers(self) -> list[torch.optim.Optimizer]:
        """Each parameter group has an `lr_ratio`, which the training loop's schedule multiplies."""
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
        if self.proxy:
            proxy_terms = self.proxy(self.encoder, self.classifier, batch, objective)
            loss, terms = loss + self.settings.proxy_weight * proxy_terms["proxy_loss"], terms | proxy_terms
        if batch.cluster_labels is not None or batch.second_view is not None:
            added, added_terms = self_training(self.encoder, self.classifier, self.settings, batch, objective)
            loss, terms = loss + added, terms | added_terms
        self.descend(loss)
        return {"loss": loss, **terms}

    def descend(self, loss: Tensor, *networks: nn.Module) -> None:
        """One optimiser step on `loss`: for `networks` alone, or for all that it reaches."""
        loss.backward(inputs=[each for network in networks for each in network.parameters()] or None)
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()

    def classify(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Features G(x) and logits C(G(x))."""
        features = self.encoder(inputs)
        return features, self.classifier(features)
