"""The device that this process computes on."""

import os
import re
from contextlib import AbstractContextManager
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from uda_core.errors import InputError, one_line
from uda_core.inputs.base import Extractor, Input

CPU = torch.device("cpu")


def gpu_fault(device: torch.device) -> str | None:
    """Why a kernel cannot run there. PyTorch counts a GPU even if its driver or its build cannot use it."""
    try:
        torch.ones(1, device=device).add_(1).item()
    except (AssertionError, RuntimeError) as error:  # A build without CUDA asserts.
        return one_line(error)
    return None


def asked_device() -> torch.device | None:
    written = os.environ.get("UDA_DEVICE")
    if written and not re.fullmatch(r"cpu|cuda(:\d{1,2})?", written):
        raise InputError(f"UDA_DEVICE should be cpu, cuda or cuda:NUMBER, not {written!r}")
    return torch.device(written) if written else None


def best_device() -> torch.device:
    """The one that UDA_DEVICE names; or else the GPU, if one works."""
    if asked := asked_device():
        return _working(asked, "UDA_DEVICE names")
    gpu = torch.device("cuda")
    return gpu if torch.cuda.device_count() and not gpu_fault(gpu) else CPU


def granted_gpu() -> torch.device:
    """For work that Ray has given a GPU. It must not go on slowly without one."""
    return CPU if asked_device() == CPU else _working(torch.device("cuda"), "Ray gave this run")


def _working(device: torch.device, how_chosen: str) -> torch.device:
    if fault := gpu_fault(device):
        raise InputError(f"{how_chosen} a GPU that PyTorch cannot use: {fault}")
    return device


def short_floats(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that is faster than fp32 there, if any is. Elsewhere they are emulated."""
    if device.type == "cpu":
        return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None
    has_bf16 = torch.get_device_module(device).is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if has_bf16 else torch.float16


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
