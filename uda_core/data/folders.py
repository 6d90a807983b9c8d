"""Reading a domain from a folder of images, with or without class folders or a list of labels."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from uda_core.data.sources import Entry
from uda_core.errors import InputError

IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp")


def is_stray(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def subfolders(folder: Path) -> list[Path]:
    return sorted(Path(item.path) for item in os.scandir(folder) if item.is_dir() and not is_stray(item.name))


def _image_names(folder: Path) -> Iterator[str]:
    for parent, children, files in os.walk(folder, followlinks=True):
        children[:] = sorted(name for name in children if not is_stray(name))
        prefix = Path(parent).relative_to(folder)
        for name in sorted(files):
            if name.lower().endswith(IMAGE_SUFFIXES) and not is_stray(name):
                yield (prefix / name).as_posix()


def folder_entries(folder: Path) -> list[Entry]:
    """Every image below `folder`, labelled by its top sub-folder. A lone `images/` is no class."""
    names = list(_image_names(folder))
    if not names:
        raise InputError(f"{folder} holds no images")
    depth = 1 if all(name.lower().startswith("images/") for name in names) else 0
    classes = (name.split("/")[depth:-1] for name in names)
    # macOS stores accents decomposed, which would make two classes of one name.
    labels = (unicodedata.normalize("NFC", parts[0]) if parts else None for parts in classes)
    return [Entry(name, label) for name, label in zip(names, labels, strict=True)]


def list_entries(listing: Path, folder: Path) -> list[Entry]:
    """The images that a `path label` list names, found below `folder` wherever the list says they were."""
    by_file_name = defaultdict(list)
    for name in _image_names(folder):
        by_file_name[name.rpartition("/")[2]].append(name)
    try:
        lines = listing.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{listing} is not UTF-8 text; save it as UTF-8") from None
    entries = []
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        parsed = re.fullmatch(r"(.+?)[\s,;]+(\d+)", line.strip())
        if not parsed:
            raise InputError(
                f"{listing}, line {number}: expected a path and a class number, not {line!r:.80}"
            )
        path = parsed[1].strip('"').replace("\\", "/")
        found = by_file_name[path.rpartition("/")[2]]
        if len(found) > 1:
            # A repack into class folders has a copy for each label that the list gives a file.
            found = [name for name in found if f"/{path}".endswith(f"/{name}")] or [
                name for name in found if name.startswith(f"{int(parsed[2])}/")
            ]
        if len(found) != 1:
            raise InputError(f"{listing}, line {number}: {path!r} names no single image in {folder}")
        entries.append(Entry(found[0], str(int(parsed[2]))))
    if not entries:
        raise InputError(f"{listing} is empty")
    return entries
