"""The device that this process computes on."""

import torch

from uda_core.inputs.base import Extractor, Input


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bf16(device: torch.device) -> bool:
    """Elsewhere bf16 is emulated, and slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def local_extractor(kind: Input, weights: str | None) -> Extractor:
    """The input's frozen network, on this machine's best device."""
    network, device = kind.frozen_network(weights), best_device()
    assert network
    network.to(device)
    return torch.inference_mode()(lambda batch: network(torch.from_numpy(batch).to(device)).cpu().numpy())
