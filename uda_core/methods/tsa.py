"""Transferable Semantic Augmentation (Li et al. 2021): vary source features as their target class varies."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from uda_core.losses.augmentation import augmentation_margins
from uda_core.losses.information import negative_mutual_information
from uda_core.methods.base import Method
from uda_core.methods.step import Batch, Objective
from uda_core.settings import RateDecay, Search, Settings, Steps, WeightDecay
from uda_core.uploads import upload


class TSASettings(Settings):
    steps: Steps = 20_000
    lr_decay: RateDecay = 20
    weight_decay: WeightDecay = 1e-3
    augmentation: Annotated[float, Search(0.05, 2, log=True)] = Field(default=0.25, ge=0)
    """λ₀, the augmentation's strength at the end of the run."""
    information_weight: Annotated[float, Search(0.02, 1, log=True)] = Field(default=0.1, ge=0)
    """β, the weight of the target's mutual information."""
    memory_rows: int = Field(default=8192, ge=1)
    """The most rows that are remembered of each domain. A step's time grows with it."""


class Memory(nn.Module):
    """Each row's latest features and label. Rows beyond its size share slots; an empty slot has label K."""

    features: Tensor
    labels: Tensor

    def __init__(self, slots: int, width: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("features", torch.zeros(slots, width))
        self.register_buffer("labels", torch.full((slots,), classes))

    def write(self, rows: Tensor, features: Tensor, labels: Tensor) -> None:
        slots = rows % len(self.labels)
        # Writes to one slot land in no fixed order, so all of them carry the last one's values.
        last = ((slots[:, None] == slots) * torch.arange(len(slots), device=slots.device)).amax(1)
        slots, last = (upload(each, features.device) for each in (slots, last))
        self.features[slots] = features.detach()[last]
        self.labels[slots] = labels[last]


class TSA(Method[TSASettings]):
    settings_class = TSASettings
    classifier: nn.Linear

    def build(self) -> None:
        self.source_memory, self.target_memory = (
            Memory(min(rows, self.settings.memory_rows), self.width, self.size.classes)
            for rows in (self.size.source_rows, self.size.target_rows)
        )

    def objective(self, batch: Batch) -> Objective:
        features, logits = self.classify(batch.joint())
        (source_features, target_features), (source, target) = features.chunk(2), logits.chunk(2)
        self.source_memory.write(batch.source_rows, source_features, batch.labels)
        self.target_memory.write(batch.target_rows, target_features, target.argmax(1))

        margins = augmentation_margins(
            self.classifier.weight,
            self.source_memory.features,
            self.source_memory.labels,
            self.target_memory.features,
            self.target_memory.labels,
        )
        strength = self.settings.augmentation * batch.progress
        augmented = source + strength * margins.index_select(0, batch.labels)
        source_loss = functional.cross_entropy(augmented, batch.labels)
        information = negative_mutual_information(target)
        terms = {"source_loss": source_loss, "information_loss": information}
        loss = source_loss + self.settings.information_weight * information
        return Objective(loss, terms, features, logits)
