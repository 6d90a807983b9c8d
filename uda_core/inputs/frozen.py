"""Images as the features of a frozen backbone, which are computed once and cached."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from uda_core.inputs.augment import to_inputs
from uda_core.inputs.images import ImageInput
from uda_core.inputs.spec import Mode
from uda_core.models import clip
from uda_core.models.backbones import Backbone, build_backbone
from uda_core.models.spec import PixelFormat
from uda_core.seeding import seed_torch


class _FrozenBackbone(Backbone):
    """Takes decoded images. It computes in fp32, and rounds to the fp16 that the cache stores."""

    def __init__(self, backbone: Backbone, pixels: PixelFormat) -> None:
        super().__init__(backbone.network, backbone.width)
        self._pixels = pixels

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(to_inputs(inputs, self._pixels)).half()


class FrozenInput(ImageInput):
    kind = "frozen"
    cache_folder = "features"
    has_frozen_network = True
    activity = "Extracting {} features of"

    @property
    def mode(self) -> Mode:
        return "frozen"

    @property
    def row_bytes(self) -> int:
        # The disk is checked before the backbone is built. Few backbones give more than 4,096 features.
        return 2 * 4096

    def frozen_network(self, weights: str | None) -> Backbone:
        with torch.random.fork_rng(devices=[]):
            # A backbone with random weights must be the same one wherever it is built.
            seed_torch(torch.device("cpu"), "frozen backbone")
            return _FrozenBackbone(build_backbone(self.backbone, weights), self.preprocessing).eval()

    @property
    def knows_words(self) -> bool:
        return clip.has_text_tower(self.backbone)

    def name_directions(self, classes: Sequence[str]) -> NDArray[Any]:
        return clip.name_directions(self.backbone, classes).numpy()
