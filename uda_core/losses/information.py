"""How certain and how varied predictions are, computed from logits so that they stay finite."""

import math

import torch
from torch import Tensor


def entropy(logits: Tensor) -> Tensor:
    """H(softmax(logits)) along the last axis."""
    log_probabilities = logits.log_softmax(-1)
    return -(log_probabilities.exp() * log_probabilities).sum(-1)


def _log_mean_prediction(logits: Tensor) -> Tensor:
    return logits.log_softmax(1).logsumexp(0) - math.log(len(logits))


def negative_mutual_information(logits: Tensor) -> Tensor:
    """mean H(q) - H(mean q), in [-log K, 0]: DADA's l_MI in Eq 7."""
    return entropy(logits).mean() - entropy(_log_mean_prediction(logits))


def class_imbalance(logits: Tensor) -> Tensor:
    """The mean over classes of -log(mean q). It is least, log K, when all classes are predicted alike."""
    return -_log_mean_prediction(logits).mean()


def mean_singular_value(logits: Tensor) -> Tensor:
    """The nuclear norm of the N × K probabilities, over min(N, K) (Cui et al. 2020)."""
    # The decomposition raises on NaN, and a diverged run has to end as diverged, not as failed.
    singular_values: Tensor = torch.linalg.svdvals(logits.softmax(1).nan_to_num())
    return singular_values.mean()


def class_confusion(logits: Tensor) -> Tensor:
    """The off-diagonal mass of Q' diag(w) Q, normalised for each class, over K (Jin et al. 2020).

    Rows of Q sum to 1, so a class's normalised diagonal is the mean of its q under the weights w q.
    In that form a class that no row predicts divides nothing by zero.
    """
    log_probabilities = logits.log_softmax(1)
    log_weights = (-entropy(logits.detach())).exp().log1p()
    shares = (log_weights[:, None] + log_probabilities).softmax(0)
    return 1 - (shares * log_probabilities.exp()).sum(0).mean()
