"""Readers of images: files on disk, or arrays that a library loads."""

import hashlib
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from uda_core.datasets.readers import Entry, Reader, file_stamp
from uda_core.errors import InputError
from uda_core.files import digest

MOST_PIXELS = 150_000_000
# Pillow starts to warn below our limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class ImageReader(Reader):
    noun = "images"
    how_to_label = "sort its images into class folders, or list them with their classes"

    @abstractmethod
    def image(self, position: int) -> Image.Image: ...

    def place(self, position: int) -> str:
        """Where the user can find an image."""
        return f"{self.title}/{self.entries()[position].name}"


class ImageFiles(ImageReader):
    """A file that cannot be opened reads as empty, so that decoding can name all bad files at once."""

    def __init__(
        self,
        title: str,
        folder: Path,
        entries: Sequence[Entry],
        numbering: Mapping[str, str] | None = None,
        remarks: Sequence[str] = (),
    ) -> None:
        self._remarks = list(remarks)
        self.title = title
        self.numbering = numbering or {}
        self._folder = folder
        self._entries = entries

    def signature(self) -> str:
        stamps = hashlib.sha256()
        for entry in self._entries:
            stamps.update(ascii(entry).encode())
            with suppress(InputError):
                stamps.update(ascii(file_stamp(self._folder / entry.name)).encode())
        return digest(stamps.hexdigest())

    def entries(self) -> Sequence[Entry]:
        return self._entries

    def place(self, position: int) -> str:
        return str(self._folder / self._entries[position].name)

    def content(self, position: int) -> bytes:
        with suppress(OSError):
            return Path(self.place(position)).read_bytes()
        return b""

    def image(self, position: int) -> Image.Image:
        return open_image(self.place(position))

    def remarks(self) -> list[str]:
        return self._remarks


def open_image(file: str | IO[bytes]) -> Image.Image:
    with Image.open(file) as opened:
        if opened.width * opened.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        return _as_seen(opened)


def _as_seen(opened: Image.Image) -> Image.Image:
    """The picture as a viewer shows it: upright, 8-bit, and on white where it is transparent."""
    if opened.format == "TIFF" and opened.mode in ("I", "F"):
        raise ValueError("nothing says which of a 32-bit image's values is white")
    image = ImageOps.exif_transpose(opened)
    if image.mode.startswith("I"):
        return Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


class ImageArrays(ImageReader):
    """`load` returns 8-bit images, (N, H, W) or (N, H, W, 3), and their labels; it runs only if needed."""

    def __init__(
        self, title: str, stamp: object, load: Callable[[], tuple[NDArray[Any], NDArray[Any]]]
    ) -> None:
        self.title = title
        self._stamp = stamp
        self._load = load

    @cached_property
    def _arrays(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return self._load()

    def signature(self) -> str:
        return digest(self.title, self._stamp)

    def entries(self) -> Sequence[Entry]:
        return [Entry(str(position), str(int(label))) for position, label in enumerate(self._arrays[1])]

    def content(self, position: int) -> bytes:
        return bytes(self._arrays[0][position].tobytes())

    def image(self, position: int) -> Image.Image:
        return Image.fromarray(self._arrays[0][position])


class GivenImages(ImageReader):
    """One PIL image or several, paths, or 8-bit arrays: (N, H, W) or (N, H, W, channels)."""

    title = "the input"

    def __init__(self, images: Any) -> None:
        shape: Sequence[int] = getattr(images, "shape", ())
        if len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4):
            images = [images]
        elif len(shape) == 3 and shape[0] == 3:
            raise InputError(f"{tuple(shape)} may be one image or three; put channels last, or give a list")
        self._images = list(images) if isinstance(images, Iterable) else [images]
        if not self._images:
            raise InputError("the input holds no images")
        for each in self._images:
            if not isinstance(each, Image.Image | str | Path):
                array = np.asarray(each)
                if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
                    raise InputError(
                        "an image should be a PIL image, a path, or a uint8 array (height, width) or "
                        f"(height, width, 3), not {array.dtype} {array.shape}"
                    )

    def signature(self) -> str:
        return digest([*map(self.content_id, range(len(self._images)))])

    def entries(self) -> Sequence[Entry]:
        numbered = enumerate(self._images, start=1)
        return [Entry(str(each if isinstance(each, str | Path) else row), None) for row, each in numbered]

    def content(self, position: int) -> bytes:
        """An opened file's bytes, so that it is known for the same row as in a sweep."""
        given = self._images[position]
        with suppress(OSError, TypeError):
            return Path(getattr(given, "filename", given)).read_bytes()
        return np.asarray(given).tobytes()

    def image(self, position: int) -> Image.Image:
        given = self._images[position]
        if isinstance(given, str | Path):
            return open_image(str(given))
        return _as_seen(given if isinstance(given, Image.Image) else Image.fromarray(np.asarray(given)))
