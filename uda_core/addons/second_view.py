"""As in FixMatch (Sohn et al. 2020), a confident prediction labels a harder view of the same target row."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from uda_core.addons.base import ConfidenceSettings, SelfTraining
from uda_core.methods.step import Batch
from uda_core.settings import Search


class SecondViewSettings(ConfidenceSettings):
    second_view_weight: Annotated[float, Search(0.2, 3, log=True)] = Field(default=0, ge=0)
    """Weight of giving a harder view of each confident target row the same label."""


class SecondView(SelfTraining):
    name = "second_view"
    settings_class = SecondViewSettings
    switch = "second_view_weight"

    def before_step(self, batch: Batch, step: int, random: torch.Generator) -> None:
        rows = self.data.take(self.data.target, batch.target_rows.tolist())
        self.view = self.data.task.input.augment_harder(rows, self.method.settings, random)

    def risk(self, target_logits: Tensor) -> Tensor:
        certainty, guesses = target_logits.detach().softmax(1).max(1)
        logits = self.method.classifier(self.method.encoder(self.view))
        risks = functional.cross_entropy(logits, guesses, reduction="none")
        return torch.where(certainty >= self.method.settings.confidence, risks, 0).mean()
