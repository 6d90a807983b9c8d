"""Entropies of predictions, computed from logits so that they stay finite."""

import math

from torch import Tensor


def entropy(logits: Tensor) -> Tensor:
    """H(softmax(logits)) along the last axis."""
    log_probabilities = logits.log_softmax(-1)
    return -(log_probabilities.exp() * log_probabilities).sum(-1)


def negative_mutual_information(logits: Tensor) -> Tensor:
    """mean H(q) - H(mean q), in [-log K, 0]: DADA's l_MI in Eq 7."""
    log_mean = logits.log_softmax(1).logsumexp(0) - math.log(len(logits))
    return entropy(logits).mean() - entropy(log_mean)
