"""Losses of methods that tell the domains apart: DANN and its descendants, and SymNets."""

import torch
from torch import Tensor
from torch.nn import functional

from uda_core.losses.information import entropy


def domain_loss(domain_logits: Tensor, weights: Tensor | None = None) -> Tensor:
    """Binary cross-entropy for source rows (label 1) followed by as many target rows (label 0).

    Each domain counts for half; `weights` are normalised within each, by a sum that is held constant.
    """
    source, target = domain_logits.view(2, -1)
    losses = functional.softplus(torch.stack([-source, target]))
    if weights is None:
        return losses.mean()
    weights = weights.view(2, -1)
    return ((losses * weights).sum(1) / weights.detach().sum(1)).mean()


def _log_domain_mass(logits: Tensor) -> Tensor:
    """The log of the softmax mass on the source half and on the target half of 2K logits: (N, 2)."""
    return logits.log_softmax(1).view(len(logits), 2, -1).logsumexp(2)


def symnets_head_loss(source: Tensor, target: Tensor, labels: Tensor) -> Tensor:
    """Both K-way halves classify the source, and together they tell the domains apart (Zhang et al. 2019)."""
    classify = torch.stack([functional.cross_entropy(half, labels) for half in source.chunk(2, dim=1)]).sum()
    return classify - _log_domain_mass(source)[:, 0].mean() - _log_domain_mass(target)[:, 1].mean()


def symnets_feature_loss(source: Tensor, target: Tensor, labels: Tensor, weight: float | Tensor) -> Tensor:
    """Source rows split their mass between the halves of their class; target rows, between the halves."""
    both_halves = torch.stack([labels, labels + source.shape[1] // 2], dim=1)
    class_confusion = -source.log_softmax(1).gather(1, both_halves).mean()
    domain_confusion = -_log_domain_mass(target).mean()
    class_entropy = entropy(target.unflatten(1, (2, -1)).logsumexp(1)).mean()
    return class_confusion + weight * (domain_confusion + class_entropy)
