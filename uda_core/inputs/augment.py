"""From stored pixels to a backbone's inputs, a whole batch at a time and on its device."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from uda_core.models.spec import PixelFormat
from uda_core.settings import Crop
from uda_core.uploads import upload

# The ranges of torchvision's RandomResizedCrop.
_LEAST_AREA = 0.08
_MOST_ASPECT = 4 / 3
# At full strength, the most that jitter adds to each entry of the identity map (stretch, shear and shift),
# and to the log of its scale.
_JITTER = ((0.15, 0.15, 0.25), (0.15, 0.15, 0.25))
_ZOOM = 0.35


def to_inputs(
    stored: Tensor,
    pixels: PixelFormat,
    crop: Crop = "none",
    generator: torch.Generator | None = None,
    warp: float = 1,
) -> Tensor:
    """8-bit (N, side, side, C) to normalised (N, C, size, size), channels last."""
    images = stored.permute(0, 3, 1, 2)
    if crop == "none":
        margin = (pixels.stored_size - pixels.size) // 2
        images = images[:, :, margin : margin + pixels.size, margin : margin + pixels.size].float()
    else:
        if crop == "jitter":
            windows = _warps(len(images), pixels, warp, generator)
        else:
            windows = _windows(len(images), pixels, crop, generator)
        shape = [len(images), pixels.channels, pixels.size, pixels.size]
        grid = functional.affine_grid(upload(windows, images.device), shape, align_corners=False)
        # A warp looks beyond the image, where repeating its border would smear strokes that touch it.
        padding = "zeros" if crop == "jitter" else "border"
        images = functional.grid_sample(images.float(), grid, padding_mode=padding, align_corners=False)
    mean, std = 255 * upload(torch.tensor([pixels.mean, pixels.std]), images.device)[..., None, None]
    return images.sub_(mean).div_(std).contiguous(memory_format=torch.channels_last)


def _warps(count: int, pixels: PixelFormat, strength: float, generator: torch.Generator | None) -> Tensor:
    draws = strength * (2 * torch.rand(count, 7, generator=generator) - 1)
    noise, zoom = draws[:, :6].view(-1, 2, 3) * torch.tensor(_JITTER), (_ZOOM * draws[:, 6, None, None]).exp()
    return (torch.eye(2, 3) + noise) * zoom * (pixels.size / pixels.stored_size)


def _windows(count: int, pixels: PixelFormat, crop: Crop, generator: torch.Generator | None) -> Tensor:
    """For each image, the affine map from its crop to the stored square, both spanning [-1, 1]."""
    draws = torch.rand(count, 5, generator=generator)
    place, area, aspect, flip = draws[:, :2], draws[:, 2:3], draws[:, 3:4], draws[:, 4]
    if crop == "resized":
        stretch = ((2 * aspect - 1) * math.log(_MOST_ASPECT)).exp()
        areas = _LEAST_AREA + (1 - _LEAST_AREA) * area
        sides = (areas * torch.cat([stretch, 1 / stretch], dim=1)).sqrt().clamp(max=1)
    else:
        sides = torch.full_like(place, pixels.size / pixels.stored_size)
        # Whole pixels, so that a plain crop is not blurred.
        slack = pixels.stored_size - pixels.size
        place = (
            (place * (slack + 1)).floor() / max(slack, 1) if crop == "random" else torch.full_like(place, 0.5)
        )
    centres = (2 * place - 1) * (1 - sides)
    sides[:, 0] *= torch.where(flip < 0.5, -1, 1)
    return torch.cat([sides.diag_embed(), centres[:, :, None]], dim=2)
