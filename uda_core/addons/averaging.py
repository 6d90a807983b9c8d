"""Weight averaging: the final encoder and classifier are their mean over the end of the run."""

import torch
from pydantic import Field

from uda_core.addons.base import Addon
from uda_core.methods.base import PREDICTING
from uda_core.settings import Strict

_STEPS_BETWEEN_SAMPLES = 10


class AveragingSettings(Strict):
    averaging: float = Field(default=0, ge=0, le=1)
    """The last share of the run, over which the final weights are averaged."""


class Averaging(Addon):
    name = "average"
    settings_class = AveragingSettings
    switch = "averaging"
    adapts = False

    def set_up(self) -> None:
        steps, share = self.method.settings.steps, self.method.settings.averaging
        # Counted back from the last step, so that it is always among them.
        self._sampled = range(steps, steps - round(share * steps), -_STEPS_BETWEEN_SAMPLES)[::-1]

    @torch.no_grad()
    def after_step(self, steps_done: int) -> None:
        if steps_done not in self._sampled:
            return
        state = self.method.state_dict().items()
        weights = {
            name: each for name, each in state if name.startswith(PREDICTING) and each.is_floating_point()
        }
        count = self._sampled.index(steps_done) + 1
        for name, value in weights.items():
            self.state[name] = self.state[name].lerp_(value, 1 / count) if count > 1 else value.clone()
        if count == len(self._sampled):
            for name, value in weights.items():
                value.copy_(self.state.pop(name))
