"""E-MixNet's proxy of the combined risk (Algorithm 2, lines 7 to 10), which any method can switch on."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import nn
from torch.nn import functional

from uda_core.addons.base import Addon, ConfidenceSettings
from uda_core.losses.mixing import Mix, Risk, blend, choose_partners, fill_pool, row_risks
from uda_core.methods.step import AddedLoss, Batch, Objective
from uda_core.models.heads import running_statistics_kept
from uda_core.settings import Search


class ProxySettings(ConfidenceSettings):
    proxy: bool = False
    """Add E-MixNet's proxy of the combined risk."""
    proxy_weight: Annotated[float, Search(0.1, 10, log=True)] = Field(default=1, ge=0)
    """Weight of the proxy."""
    proxy_loss: Risk = "mse"
    """The proxy's loss; `mse` sums over classes."""
    proxy_pool: Literal["joint", "target"] = "joint"
    """Mix source and confident target rows, or confident target rows alone."""
    proxy_mix: Mix = "emixup"
    """A row's partner: from its least likely class, from any other class, any row, or none."""
    alpha: Annotated[float, Search(0.5, 0.95)] = Field(default=0.6, ge=0, le=1)
    """α, a row's own share of its mixture."""


class Proxy(Addon):
    """Trains the encoder G and a head C* of its own, and nothing else. C* never predicts."""

    name = switch = "proxy"
    settings_class = ProxySettings

    def set_up(self) -> None:
        self.settings: ProxySettings = self.method.settings
        self.head = self.method.make_head()
        self.method.add_module(self.name, nn.ModuleDict({"head": self.head}))
        self.method.added_losses.append(self.loss)

    def loss(self, batch: Batch, objective: Objective) -> AddedLoss:
        settings, size = self.settings, len(batch.labels)
        encoder, classifier = self.method.encoder, self.method.classifier
        logits = objective.logits.detach()
        if len(logits) == size:
            with torch.no_grad(), running_statistics_kept(encoder):
                logits = torch.cat([logits, classifier(encoder(batch.target))])

        # Line 7: confident target rows, with the classifier's labels.
        certainty, guesses = logits[size:].softmax(1).max(1)
        confident = certainty >= settings.confidence
        labels = torch.cat([batch.labels, guesses])
        one_hot = functional.one_hot(labels, logits.shape[1]).float()

        # Line 8: the pool.
        with_source = settings.proxy_pool == "joint"
        accepted = torch.cat([torch.full_like(confident, with_source), confident])
        slots = torch.arange(0 if with_source else size, 2 * size, device=labels.device)
        pool, member = fill_pool(accepted, slots), accepted[slots]

        # Line 9: e-mixup. The mixtures belong to neither domain, so BatchNorm must not remember them.
        partners = choose_partners(labels[pool], logits[pool], member, settings.proxy_mix)
        mixed = blend(batch.joint()[pool], partners, settings.alpha)
        # Early on, the confident rows are a few of one class. BatchNorm over those alone would wreck the run.
        normalised_together = mixed if with_source else torch.cat([batch.source, mixed])
        with running_statistics_kept(encoder):
            mixed_features = encoder(normalised_together)[-len(mixed) :]
        mixed_labels = blend(one_hot[pool], partners, settings.alpha)

        # Line 10: Eq 16.
        outputs = self.head(torch.cat([objective.features[:size], mixed_features]))
        risks = row_risks(outputs, torch.cat([one_hot[:size], mixed_labels]), settings.proxy_loss)
        mixed_risk = (risks[size:] * member).sum() / member.sum().clamp_min(1)
        terms = {
            "proxy_loss": risks[:size].mean() + mixed_risk,
            "confident_share": confident.float().mean(),
            "proxy_source_accuracy": (outputs[:size].argmax(1) == batch.labels).float().mean(),
        }
        return AddedLoss(settings.proxy_weight * terms["proxy_loss"], terms)
