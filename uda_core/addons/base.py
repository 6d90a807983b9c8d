"""What an add-on may do in a run."""

from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from uda_core.inputs.prepared import TaskData
from uda_core.inputs.spec import Mode
from uda_core.methods.base import Method
from uda_core.methods.step import Batch
from uda_core.settings import Search, Strict


class ConfidenceSettings(Strict):
    """Shared by the add-ons that trust only confident predictions."""

    confidence: Annotated[float, Search(0.6, 0.99)] = Field(default=0.9, ge=0, le=1)
    """The least probability at which a target row joins the proxy's pool, or labels its second view."""


class Addon:
    """A run makes one of each add-on that is switched on, after its method and before the optimisers.

    One that has a loss appends it to `method.added_losses`. One that has a network adds it to the method.
    """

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

    @classmethod
    def check_mode(cls, mode: Mode) -> None:
        """Raise InputError if it cannot work on this kind of run."""

    def before_step(self, batch: Batch, step: int, random: torch.Generator) -> None:
        """`random` is the stream that augmented `batch`."""

    def after_step(self, steps_done: int) -> None:
        """The optimisers have just stepped."""
