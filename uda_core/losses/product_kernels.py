"""Unbiased MMD between the domains' features and outputs together. Source rows come first, then target."""

from torch import Tensor

from uda_core.losses.mmd import kernel_mmd, summed_gaussians

_PREDICTION_SIGMA = 0.92


def _squared_distances(gram: Tensor) -> Tensor:
    norms = gram.diagonal()
    return (norms[:, None] + norms - 2 * gram).clamp_min(0)


def _five_gaussians(gram: Tensor) -> Tensor:
    """The kernel of `pairwise_mmd`, for rows that are known by their inner products alone."""
    distances = _squared_distances(gram)
    bandwidth = (distances.detach().sum() / (len(gram) * (len(gram) - 1))).clamp_min(1e-12)
    return summed_gaussians((distances / (-4 * bandwidth)).exp())


def joint_mmd(features: Tensor, logits: Tensor) -> Tensor:
    """JAN's: the five Gaussians on the features, times one fixed Gaussian on the probabilities."""
    centred, probabilities = features - features.detach().mean(0), logits.softmax(1)
    on_predictions = (_squared_distances(probabilities @ probabilities.T) / (-2 * _PREDICTION_SIGMA**2)).exp()
    return kernel_mmd(_five_gaussians(centred @ centred.T) * on_predictions, 2, unbiased=True)[0, 1]


def tensor_mmd(features: Tensor, logits: Tensor) -> Tensor:
    """RTN's: the five Gaussians on each row's outer product of features and logits."""
    # <z ⊗ v, z' ⊗ v'> = <z, z'> <v, v'>, so the products are never formed.
    gram = (features @ features.T) * (logits @ logits.T)
    return kernel_mmd(_five_gaussians(gram), 2, unbiased=True)[0, 1]
