"""What both kinds of image input share: decoding images, and fetching a backbone's weights."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from joblib import cpu_count
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from uda_core.datasets.discovery import read_images
from uda_core.datasets.images import MOST_PIXELS, GivenImages, ImageReader
from uda_core.datasets.readers import Reader
from uda_core.datasets.tables.format import ColumnFormat
from uda_core.datasets.task import Task
from uda_core.errors import InputError, UnreadableRows
from uda_core.inputs.base import BATCH, Input
from uda_core.inputs.spec import BackboneChoice, InputSpec
from uda_core.inputs.weights import cache_download, cache_own
from uda_core.models.backbones import pixel_format, resolve_backbone, timm_network
from uda_core.models.spec import BackboneSpec, PixelFormat
from uda_core.progress import tracked

log = logging.getLogger(__name__)


class ImageInput(Input):
    cache_version = 1
    tensor_name = "images"
    free_axes = ("rows", "height", "width")
    activity: ClassVar[str]
    """What the log calls preparing it."""

    backbone: BackboneSpec
    preprocessing: PixelFormat

    @classmethod
    def choose(cls, task: Task, wanted: BackboneChoice) -> InputSpec | None:
        if not isinstance(task.source.reader, ImageReader) or wanted.frozen != cls.has_frozen_network:
            return None
        return InputSpec(kind=cls.kind, backbone=resolve_backbone(wanted.or_default(task.default_backbone)))

    @classmethod
    def create(cls, spec: InputSpec, columns: ColumnFormat | None) -> Self:
        assert spec.backbone
        return cls(backbone=spec.backbone, preprocessing=pixel_format(spec.backbone))

    def read(self, path: Path, *, with_labels: bool = False) -> Reader:
        return read_images(path, with_labels=with_labels)

    def wrap(self, rows: Any) -> Reader:
        return GivenImages(rows)

    def example(self) -> Tensor:
        return torch.zeros(2, 40, 50, 3, dtype=torch.uint8)

    def from_tensor(self, rows: Tensor, frozen: nn.Module) -> Tensor:
        """As Pillow does it: to grey if need be, then across and then down, rounding each time."""
        if rows.dtype != torch.uint8 or rows.shape[3:] != (3,):
            raise InputError(
                f"the model takes {self.tensor_manual()} It got {rows.dtype} {tuple(rows.shape)}"
            )
        images, side = rows.permute(0, 3, 1, 2).float(), self.preprocessing.stored_size
        if self.preprocessing.channels == 1:
            images = (0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:] + 0.5).floor()
        for size in ((images.shape[2], side), (side, side)):
            images = (functional.interpolate(images, size, mode="bilinear", antialias=True) + 0.5).floor()
        stored: Tensor = frozen(images.permute(0, 2, 3, 1))
        return stored

    def tensor_manual(self) -> str:
        return "uint8 (rows, height, width, 3): upright RGB images of any one size."

    def batches(self, reader: Reader, positions: Sequence[int]) -> Iterator[NDArray[Any]]:
        """8-bit (N, side, side, channels) arrays. If any image is unreadable, it ends by naming them all."""
        assert isinstance(reader, ImageReader)
        side, channels = self.preprocessing.stored_size, self.preprocessing.channels
        unreadable: list[str] = []

        def decode(position: int) -> NDArray[np.uint8]:
            try:
                image = reader.image(position).convert("L" if channels == 1 else "RGB")
            except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
                too_large = isinstance(error, Image.DecompressionBombError)
                cause = f" (over the limit of {MOST_PIXELS // 10**6} megapixels)" if too_large else ""
                unreadable.append(reader.place(position) + cause)
                return np.zeros((side, side, channels), np.uint8)
            return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR)).reshape(side, side, -1)

        log.info(f"{self.activity.format(self.backbone.name)} {reader.title}: {len(positions):,} images")
        # A reader of arrays loads them on first use. Do that now, or several threads would each do it.
        reader.content(positions[0])
        # Not PyTorch's count of threads, which `ray attach` sets to one.
        with ThreadPoolExecutor(cpu_count()) as pool:
            for start in tracked(reader.title, len(positions), BATCH):
                batch = np.stack(list(pool.map(decode, positions[start : start + BATCH])))
                if not unreadable:
                    yield batch
        if unreadable:
            raise UnreadableRows(reader.noun, sorted(unreadable))

    def download_weights(self) -> str | None:
        backbone = self.backbone
        if backbone.is_own:
            return cache_own(backbone, None)
        if not backbone.pretrained or backbone.is_from_scratch:
            return None
        return cache_download(backbone, lambda: timm_network(backbone, download=True).state_dict())
