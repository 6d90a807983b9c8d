"""The device that this process computes on."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from uda_core.inputs.base import Extractor, Input


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bf16(device: torch.device) -> bool:
    """Elsewhere bf16 is emulated, and slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def in_full_precision() -> AbstractContextManager[None]:
    """Newer GPUs would otherwise convolve in TF32, and features would depend on what made them."""
    return torch.backends.cudnn.flags(enabled=True, allow_tf32=False)


def local_extractor(kind: Input, weights: str | None) -> Extractor:
    """The input's frozen network, on this machine's best device."""
    network, device = kind.frozen_network(weights), best_device()
    assert network
    network.to(device)

    @torch.inference_mode()
    def extract(batch: NDArray[Any]) -> NDArray[Any]:
        with in_full_precision():
            features: Tensor = network(torch.from_numpy(batch).to(device))
        return features.cpu().numpy()

    return extract
