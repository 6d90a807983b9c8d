"""Stepwise feature norms (Xu et al. 2019)."""

from torch import Tensor


def norm_shortfall(norms: Tensor, step: float) -> Tensor:
    """The mean squared distance of each norm from itself plus `step`: always step², but with a gradient."""
    return (norms - norms.detach() - step).square().mean()
