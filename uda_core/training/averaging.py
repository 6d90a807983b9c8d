"""The mean of the predicting weights over the end of a run, which replaces them at its last step."""

from typing import Any

import torch
from torch import Tensor

from uda_core.methods.base import PREDICTING, Method

_STEPS_BETWEEN_SAMPLES = 10


class WeightAverage:
    def __init__(self, steps: int, share: float) -> None:
        # Counted back from the last step, so that it is always among them.
        self._sampled = range(steps, steps - round(share * steps), -_STEPS_BETWEEN_SAMPLES)[::-1]
        self.state: dict[str, Tensor] = {}

    @torch.no_grad()
    def follow(self, method: Method[Any], steps_done: int) -> None:
        if steps_done not in self._sampled:
            return
        weights = {
            name: value
            for name, value in method.state_dict().items()
            if name.startswith(PREDICTING) and value.is_floating_point()
        }
        count = self._sampled.index(steps_done) + 1
        for name, value in weights.items():
            self.state[name] = self.state[name].lerp_(value, 1 / count) if count > 1 else value.clone()
        if count == len(self._sampled):
            for name, value in weights.items():
                value.copy_(self.state.pop(name))
