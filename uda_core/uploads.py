"""Sending tensors to the device without making the processor wait for it."""

import torch
from torch import Tensor


def upload(values: Tensor, device: torch.device) -> Tensor:
    """A copy from memory that is not pinned would wait for the GPU, which would then wait for a batch."""
    is_leaving = device.type == "cuda" and values.is_cpu
    return (values.pin_memory() if is_leaving else values).to(device, non_blocking=True)
