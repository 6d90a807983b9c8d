"""How far two heads disagree: the measures of MDD, MCD and SWD."""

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

    E-MixNet's Eq 12 and 13, after Zhang et al. 2019. This is minus its Eq 15, so the adversary D
    minimises it.
    """
    agree_on_source = functional.cross_entropy(source_adversary, source_logits.argmax(1))
    # log(1 - softmax) as a difference of logsumexps, which stays finite when D is certain.
    other_classes = target_adversary.scatter(1, target_logits.argmax(1, keepdim=True), -torch.inf)
    disagree_on_target = (target_adversary.logsumexp(1) - other_classes.logsumexp(1)).mean()
    return gamma * agree_on_source + disagree_on_target


def absolute_difference(first_logits: Tensor, second_logits: Tensor) -> Tensor:
    """The mean of |q₁ - q₂| over rows and classes (Saito et al. 2018)."""
    return functional.l1_loss(first_logits.softmax(1), second_logits.softmax(1))


def sliced_wasserstein(first_logits: Tensor, second_logits: Tensor, directions: Tensor) -> Tensor:
    """The squared Wasserstein distance between two heads' probabilities (Lee et al. 2019).

    It is averaged over their projections on `directions`, which are (M, K) and of any length.
    """
    probabilities = torch.stack([first_logits, second_logits]).softmax(2)
    first, second = (functional.normalize(directions) @ probabilities.mT).sort(2).values
    return functional.mse_loss(first, second)
