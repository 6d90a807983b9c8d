"""Domain-Symmetric Networks (Zhang et al. 2019): a head for each domain, which together discriminate."""

import torch
from torch import Tensor
from torch.func import functional_call

from uda_core.losses.adversarial import symnets_feature_loss, symnets_head_loss
from uda_core.losses.reversal import ramp
from uda_core.methods.base import Method
from uda_core.methods.step import Batch, Objective
from uda_core.settings import BatchSize, Bottleneck, Settings, Steps, WeightDecay


class SymNetsSettings(Settings):
    steps: Steps = 4400
    batch_size: BatchSize = 128
    weight_decay: WeightDecay = 1e-4
    bottleneck: Bottleneck = 0


class SymNets(Method[SymNetsSettings]):
    """`classifier` is the target head, which predicts."""

    settings_class = SymNetsSettings

    def build(self) -> None:
        self.source_head = self.make_head()

    def objective(self, batch: Batch) -> Objective:
        features = self.encoder(batch.joint())
        heads = (self.source_head, self.classifier)

        # Each loss moves only its own parameters, so one backward pass serves both.
        for_heads = torch.cat([head(features.detach()) for head in heads], dim=1)
        for_features = torch.cat([_with_fixed_weights(head, features) for head in heads], dim=1)
        source, target = for_heads.chunk(2)
        head_loss = symnets_head_loss(source, target, batch.labels)
        source, target = for_features.chunk(2)
        feature_loss = symnets_feature_loss(source, target, batch.labels, ramp(batch.progress))

        terms = {"head_loss": head_loss, "feature_loss": feature_loss}
        return Objective(head_loss + feature_loss, terms, features, for_heads[:, self.size.classes :])


def _with_fixed_weights(head: torch.nn.Module, features: Tensor) -> Tensor:
    weights = {name: weight.detach() for name, weight in head.named_parameters()}
    logits: Tensor = functional_call(head, weights, features)
    return logits
