"""Naming a run's input. A record holds these names, and opens without PyTorch."""

from typing import Literal

from uda_core.models.spec import BackboneSpec
from uda_core.settings import Strict

Mode = Literal["finetune", "frozen", "scratch", "table"]
"""What is trained. Recipes give different settings for each."""


class BackboneChoice(Strict):
    """What the user asked for, before the data is known."""

    name: str | None = None
    frozen: bool = False
    pretrained: bool = True
    image_size: int = 224

    def or_default(self, name: str) -> BackboneSpec:
        return BackboneSpec(**self.model_dump() | {"name": self.name or name})


class InputSpec(Strict):
    kind: str
    backbone: BackboneSpec | None = None

    def __str__(self) -> str:
        return str(self.backbone) if self.backbone else f"feature {self.kind}s"
