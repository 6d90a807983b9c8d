"""Images as pixels, for a backbone that is fine-tuned or trained from scratch."""

import torch
from torch import Tensor

from uda_core.inputs.augment import to_inputs
from uda_core.inputs.base import Input
from uda_core.inputs.frozen import FrozenInput
from uda_core.inputs.images import ImageInput
from uda_core.inputs.spec import Mode
from uda_core.models.backbones import Backbone, build_backbone
from uda_core.settings import Crop, Settings

_HARDER_WARP = 1.3


class PixelInput(ImageInput):
    kind = "pixels"
    cache_folder = "pixels"
    rows_at_once = 64
    activity = "Decoding"

    @property
    def mode(self) -> Mode:
        return "scratch" if self.backbone.is_from_scratch else "finetune"

    @property
    def cache_key(self) -> object:
        return self.preprocessing.channels, self.preprocessing.stored_size

    @property
    def row_bytes(self) -> int:
        return self.preprocessing.channels * self.preprocessing.stored_size**2

    def to_inputs(self, rows: Tensor) -> Tensor:
        return to_inputs(rows, self.preprocessing)

    def augment(self, rows: Tensor, settings: Settings, random: torch.Generator) -> Tensor:
        return to_inputs(rows, self.preprocessing, settings.crop, random, settings.warp)

    def augment_harder(self, rows: Tensor, settings: Settings, random: torch.Generator) -> Tensor:
        """Photographs get a crop of any size, and digits a wider warp."""
        crop: Crop = "jitter" if settings.crop in ("jitter", "none") else "resized"
        return to_inputs(rows, self.preprocessing, crop, random, _HARDER_WARP * settings.warp)

    def trained_backbone(self, width: int, weights: str | None) -> Backbone:
        return build_backbone(self.backbone, weights)

    def for_geometry(self) -> Input | None:
        """The backbone as it is before fine-tuning. For a net that starts from nothing, pixels must do."""
        return None if self.backbone.is_from_scratch else FrozenInput(**dict(self))
