"""What goes into a method's step, and what comes out."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """N labelled source rows and N target rows."""

    source: Tensor
    labels: Tensor
    target: Tensor
    source_rows: Tensor
    target_rows: Tensor
    """Each row's position among its domain's training rows, for methods that keep a memory."""
    progress: float | Tensor
    """The share of the run's steps that are done. A user's method always gets a float."""

    def joint(self) -> Tensor:
        """Source rows, then target rows: one pass over them shares BatchNorm's statistics."""
        return torch.cat([self.source, self.target])


@dataclass(frozen=True)
class Objective:
    loss: Tensor
    terms: dict[str, Tensor]
    """Scalars to log: the unweighted losses and any diagnostics."""
    features: Tensor
    logits: Tensor
    """The encoder's and the classifier's outputs: source rows, then target rows if the method saw them."""


@dataclass(frozen=True)
class AddedLoss:
    """What an add-on adds to a method's objective."""

    loss: Tensor
    """Already weighted."""
    terms: dict[str, Tensor]
