"""CDAN+E (Long et al. 2018): DANN on features conditioned on the prediction, weighted by its certainty."""

from torch import Tensor

from uda_core.losses.adversarial import domain_loss
from uda_core.losses.information import entropy
from uda_core.losses.reversal import reverse_gradient
from uda_core.methods.dann import DANN


class CDAN(DANN):
    def discriminator_inputs(self) -> int:
        return self.size.classes * self.width

    def discriminate(self, features: Tensor, logits: Tensor, reversal: float | Tensor) -> Tensor:
        probabilities = logits.detach().softmax(1)
        conditioned = (probabilities[:, :, None] * reverse_gradient(features, reversal)[:, None]).flatten(1)
        weights = 1 + (-entropy(logits.detach())).exp()
        return domain_loss(self.discriminator(conditioned), weights)
