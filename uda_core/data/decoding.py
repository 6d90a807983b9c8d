"""From a source's images to the squares of pixels that are stored."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from uda_core.data.progress import tracked
from uda_core.data.sources import MOST_PIXELS, ImageSource
from uda_core.errors import InputError, some_of
from uda_core.models.spec import PixelFormat

log = logging.getLogger(__name__)
BATCH = 32


class UnreadableImages(InputError):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(f"{len(names):,} of the images cannot be read: {some_of(names)}")
        self.names = names


def decoded_batches(
    source: ImageSource, positions: Sequence[int], pixels: PixelFormat, activity: str
) -> Iterator[NDArray[np.uint8]]:
    """(N, side, side, channels) arrays. Ends by naming all unreadable images."""
    side = pixels.stored_size
    unreadable: list[str] = []

    def decode(position: int) -> NDArray[np.uint8]:
        try:
            image = source.image(position).convert("L" if pixels.channels == 1 else "RGB")
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            too_large = isinstance(error, Image.DecompressionBombError)
            cause = f" (over the limit of {MOST_PIXELS // 10**6} megapixels)" if too_large else ""
            unreadable.append(source.place(position) + cause)
            return np.zeros((side, side, pixels.channels), np.uint8)
        return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR)).reshape(side, side, -1)

    log.info(f"{activity} {source.title}: {len(positions):,} images")
    # Here rather than in whichever threads come first, an array source loads its arrays.
    source.content(positions[0])
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for start in tracked(source.title, len(positions), BATCH):
            batch = np.stack(list(pool.map(decode, positions[start : start + BATCH])))
            if not unreadable:
                yield batch
    if unreadable:
        raise UnreadableImages(sorted(unreadable))
