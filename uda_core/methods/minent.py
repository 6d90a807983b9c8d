"""Entropy minimisation (Grandvalet and Bengio 2004): target predictions that are certain."""

import math

from torch import Tensor

from uda_core.losses.information import entropy
from uda_core.methods.bnm import BNM


class MinEnt(BNM):
    """As BNM's authors run it: their training, with the entropy as a share of its maximum."""

    def target_loss(self, logits: Tensor) -> Tensor:
        return entropy(logits).mean() / math.log(self.size.classes)
