"""Margin disparity (Zhang et al. 2019), E-MixNet's Eq 12, 13 and 15."""

import torch
from torch import Tensor
from torch.nn import functional


def margin_disparity(
    source_logits: Tensor,
    source_adversary: Tensor,
    target_logits: Tensor,
    target_adversary: Tensor,
    gamma: float,
) -> Tensor:
    """γ CE(D(z_s), h_s) - mean log(1 - softmax D(z_t)[h_t]), with h the classifier's argmax.

    This is minus Eq 15, so the adversary D minimises it.
    """
    agree_on_source = functional.cross_entropy(source_adversary, source_logits.argmax(1))
    # log(1 - softmax) as a difference of logsumexps, which stays finite when D is certain.
    other_classes = target_adversary.scatter(1, target_logits.argmax(1, keepdim=True), -torch.inf)
    disagree_on_target = (target_adversary.logsumexp(1) - other_classes.logsumexp(1)).mean()
    return gamma * agree_on_source + disagree_on_target
