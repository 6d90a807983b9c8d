"""Random streams that are seeded by a name, such as (seed, task, step), and not by earlier draws."""

import torch

from uda_core.files import digest


def stream_seed(*name: object) -> int:
    return int(digest(*name), 16) >> 1


def generator(*name: object) -> torch.Generator:
    return torch.Generator().manual_seed(stream_seed(*name))


def seed_torch(device: torch.device, *name: object) -> None:
    """Seed the stream that initialisers, dropout and `torch.rand` draw from on `device`."""
    # torch.manual_seed would visit every kind of accelerator, which is slow once a step.
    seed = stream_seed(*name)
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)
