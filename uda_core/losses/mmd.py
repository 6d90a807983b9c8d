"""Maximum mean discrepancy under DAN's five Gaussian kernels (Long et al. 2015)."""

import torch
from torch import Tensor

KERNELS = 5


def pairwise_mmd(groups: Tensor, *, unbiased: bool = False) -> Tensor:
    """Squared MMD between every two of G groups of N rows: (G, N, d) -> (G, G).

    k(a, b) = sum over i = -2..2 of exp(-|a - b|² / (2^i b₀)), where b₀ is the mean squared distance
    between distinct rows of all the groups, held constant. One b₀ makes the values comparable.
    """
    rows = groups.flatten(0, 1)
    # Distances ignore the mean, and rounding in the product below grows with it.
    rows = rows - rows.detach().mean(0)
    norms = rows.square().sum(1)
    bandwidth = (2 * norms.detach().sum() / (len(rows) - 1)).clamp_min(1e-12)
    scaled_norms = norms / (-4 * bandwidth)
    widest = torch.addmm(scaled_norms[:, None] + scaled_norms, rows / (2 * bandwidth), rows.T).exp()
    return kernel_mmd(summed_gaussians(widest), len(groups), unbiased=unbiased)


def summed_gaussians(widest: Tensor) -> Tensor:
    """The sum of the five kernels, from the values of the widest."""
    kernel = gaussian = widest
    for _ in range(KERNELS - 1):
        # Halving a Gaussian's bandwidth squares it, so one exp serves all five.
        gaussian = gaussian * gaussian
        kernel = kernel + gaussian
    return kernel


def kernel_mmd(kernel: Tensor, count: int, *, unbiased: bool) -> Tensor:
    """Squared MMD between every two of `count` equal groups, from a kernel whose diagonal is `KERNELS`."""
    size = len(kernel) // count
    means = kernel.view(count, size, count, size).sum(3).sum(1) / size**2
    within = means.diagonal()
    if unbiased:
        within = (size * within - KERNELS) / (size - 1)
    return within[:, None] + within - 2 * means


def mmd(source: Tensor, target: Tensor, *, unbiased: bool = False) -> Tensor:
    return pairwise_mmd(torch.stack([source, target]), unbiased=unbiased)[0, 1]
