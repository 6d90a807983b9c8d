"""Gradient reversal (Ganin and Lempitsky 2015)."""

import math

from torch import Tensor


def reverse_gradient(features: Tensor, coefficient: float | Tensor) -> Tensor:
    """The identity forwards; backwards, the gradient is multiplied by `-coefficient`."""
    constant = features.detach()
    return constant - coefficient * (features - constant)


def ramp(progress: float | Tensor) -> float | Tensor:
    """2 / (1 + exp(-10 p)) - 1: from 0 at the start of training to nearly 1 half-way."""
    return (5 * progress).tanh() if isinstance(progress, Tensor) else math.tanh(5 * progress)
