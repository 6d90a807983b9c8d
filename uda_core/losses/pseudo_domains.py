"""DADA's equations. `pseudo` is (m, N, d): the source batch as each of m pseudo domains."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def consistency(source: Tensor, pseudo: Tensor, labels: Tensor, bilinear: Tensor) -> Tensor:
    """Eq 1, as InfoNCE: each pseudo row must pick its own source row out of those of other classes.

    With s(k, i) = z_k' W Z_j[i], the sum over rows i and the mean over domains j of
    -log(e^s(i,i) / (e^s(i,i) + sum over y_k ≠ y_i of e^s(k,i))).
    """
    similarity = pseudo @ (source @ bilinear).T
    itself = torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    classmates = (labels[:, None] == labels) & ~itself
    contenders = similarity.masked_fill(classmates, -torch.inf)
    return (contenders.logsumexp(2) - similarity.diagonal(dim1=1, dim2=2)).sum(1).mean()


def estimation_error(to_target: Tensor, estimated: Tensor) -> Tensor:
    """Eq 2: mean (MMD_j - δ(γ_j))². Only the estimator learns from it."""
    return functional.mse_loss(estimated, to_target.detach())


def total_spread(between: Tensor) -> Tensor:
    """Minus Eq 3: the sum of MMDs over ordered pairs of distinct pseudo domains."""
    return 2 * between.triu(1).sum()


def weighted_discrepancy(to_target: Tensor, estimated: Tensor) -> Tensor:
    """Eq 4 and 5: the MMDs to the target, weighted towards the domains estimated to be nearest."""
    return ((-estimated.detach()).softmax(0) * to_target).sum()


@torch.no_grad()
def mapped_labels(target: Tensor, pseudo: Tensor, classifier: Callable[[Tensor], Tensor]) -> Tensor:
    """Eq 6: move the target's mean onto each pseudo domain's, and average the predictions there."""
    moved = target + pseudo.mean(1, keepdim=True) - target.mean(0)
    return classifier(moved).softmax(2).mean(0).argmax(1)
