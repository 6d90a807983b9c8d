"""Reading a domain from a folder of images, with or without class folders."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from uda_core.datasets.names import composed
from uda_core.datasets.readers import Entry
from uda_core.errors import InputError

IMAGE_SUFFIXES = (".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_NOT_CLASSES = {"images", "train", "training", "val", "valid", "validation", "test", "testing"}


def is_stray(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "@eaDir")


def subfolders(folder: Path) -> list[Path]:
    return sorted(Path(item.path) for item in os.scandir(folder) if item.is_dir() and not is_stray(item.name))


def image_names(folder: Path) -> Iterator[str]:
    for parent, children, files in os.walk(folder, followlinks=True):
        here, prefix = Path(parent), Path(parent).relative_to(folder)
        children[:] = sorted(name for name in children if not is_stray(name) and not _loops(here / name))
        for name in sorted(files):
            if name.lower().endswith(IMAGE_SUFFIXES) and not is_stray(name):
                yield (prefix / name).as_posix()


def _loops(folder: Path) -> bool:
    return folder.is_symlink() and any(map(folder.samefile, folder.absolute().parents))


def folder_entries(folder: Path) -> list[Entry]:
    """Every image below `folder`, labelled by its top sub-folder. `images/` and splits are no classes."""
    names = list(image_names(folder))
    if not names:
        raise InputError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)})")
    if garbled := [name for name in names if re.search("[\ud800-\udfff]", name)]:
        raise InputError(f"{folder} has file names that are not UTF-8, such as {garbled[0]!r}; rename them")
    depth = 1 if all(name.lower().partition("/")[0] in _NOT_CLASSES for name in names) else 0
    classes = (name.split("/")[depth:-1] for name in names)
    labels = (composed(parts[0]) if parts else None for parts in classes)
    return [Entry(name, label) for name, label in zip(names, labels, strict=True)]
