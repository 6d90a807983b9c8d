"""Training on the labels that CLIP gives the target from the classes' names alone."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from uda_core.addons.base import SelfTraining
from uda_core.cache import cache_file
from uda_core.inputs.rows import Rows
from uda_core.methods.step import Batch
from uda_core.settings import Search, Strict


class NamesSettings(Strict):
    class_names_weight: Annotated[float, Search(0.2, 3, log=True)] = Field(default=0, ge=0)
    """Weight of labels from the classes' names. It acts only with a frozen CLIP, if they suit the source."""


class Names(SelfTraining):
    name = "names"
    settings_class = NamesSettings
    switch = "class_names_weight"

    def set_up(self) -> None:
        named = self.data.task.named_target
        self._named = Rows(cache_file(named)) if named else None
        if self._named:
            super().set_up()

    def before_step(self, batch: Batch, step: int, random: torch.Generator) -> None:
        if self._named:
            self.labels = self.data.take(self._named, batch.target_rows.tolist())[:, 0]

    def risk(self, target_logits: Tensor) -> Tensor:
        return functional.cross_entropy(target_logits, self.labels)
