"""Reading a domain from a folder of images, with or without class folders."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from uda_core.datasets.images import ImageFiles
from uda_core.datasets.names import composed, words
from uda_core.datasets.readers import Entry, file_stamp
from uda_core.errors import InputError, counted, some_of

IMAGE_SUFFIXES = (".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
SPLITS = {"train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing"}
_MOST_NAMES_SHOWN = 5


def is_stray(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


def subfolders(folder: Path) -> list[Path]:
    return sorted(Path(item.path) for item in os.scandir(folder) if item.is_dir() and not is_stray(item.name))


def file_names(folder: Path) -> Iterator[str]:
    for parent, children, files in os.walk(folder, followlinks=True):
        here, prefix = Path(parent), Path(parent).relative_to(folder)
        children[:] = sorted(name for name in children if not is_stray(name) and not _loops(here / name))
        yield from ((prefix / name).as_posix() for name in sorted(files) if not is_stray(name))


def image_names(folder: Path) -> Iterator[str]:
    return (name for name in file_names(folder) if name.lower().endswith(IMAGE_SUFFIXES))


def _loops(folder: Path) -> bool:
    return folder.is_symlink() and any(map(folder.samefile, folder.absolute().parents))


def checked_images(folder: Path, files: Sequence[str]) -> tuple[list[str], list[str]]:
    """The images among a folder's `files`, and a remark on any others."""
    names = [name for name in files if name.lower().endswith(IMAGE_SUFFIXES)]
    if not names:
        raise InputError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)})")
    if garbled := [name for name in names if re.search("[\ud800-\udfff]", name)]:
        raise InputError(f"{folder} has file names that are not UTF-8, such as {garbled[0]!r}; rename them")
    others = [ascii(name) for name in sorted({*files} - {*names})]
    remark = f"left out {counted(len(others), 'file')} of other kinds: {some_of(others, _MOST_NAMES_SHOWN)}"
    return names, [remark] if others else []


def folder_reader(folder: Path, domain: str | None = None) -> ImageFiles:
    """Every image below `folder`, labelled by its class folder. With `domain`, those in `SPLIT/domain/`."""
    files = [name for name in file_names(folder) if not domain or name.split("/")[1:2] == [domain]]
    names, remarks = checked_images(folder, files)
    paths = [name.split("/")[:-1] for name in names]
    depth = 2 if domain else 0
    while _holds_splits([path[depth:] for path in paths], folder):
        depth += 1
    labels = (composed(path[depth]) if path[depth:] else None for path in paths)
    entries = [Entry(name, label) for name, label in zip(names, labels, strict=True)]
    if len(splits := sorted({"/".join(path[:depth]) for path in paths})) > 1:
        entries = _once_each(folder, entries, depth)
        copies = f", less {counted(len(names) - len(entries), 'repeated image')}"
        remarks.insert(0, f"merged from {some_of(splits)}{copies if len(entries) < len(names) else ''}")
    return ImageFiles(domain or folder.name, folder, entries, remarks=remarks)


def _holds_splits(paths: Sequence[Sequence[str]], folder: Path) -> bool:
    """Whether the paths' first folders are no classes, but parts of the data that each hold the classes."""
    if not paths or not all(paths):
        return False
    below: dict[str, set[str]] = defaultdict(set)
    for top, *rest in paths:
        below[top].update(rest[:1])
    if {name.lower() for name in below} <= {*SPLITS, "images"}:
        return True
    counts = Counter(name for names in below.values() for name in names)
    shared = [name for name, count in counts.items() if count >= min(2, len(below))]
    if len(shared) < 2 or 2 * len(shared) < len(counts) or not all(below.values()):
        return False
    # `cat/left/` has the same shape as `left/cat/`, so only the names can tell which level is the class.
    if len(below) == 1 or _are_parts(below):
        return True
    is_numbered = len({name.rstrip("0123456789") or name for name in shared}) == 1
    if is_numbered or _are_parts(shared):
        return False
    raise InputError(
        f"{folder}: the classes could be {some_of(sorted(below), 3)} or {some_of(sorted(shared), 3)}; "
        "call the folders that are no classes part1, part2 and so on, or list the images with their classes"
    )


def _are_parts(names: Collection[str]) -> bool:
    """Half must be named so, as `train` may well be a class."""
    stems = ({*words(name.rstrip("0123456789"))} for name in names)
    return 2 * sum(bool(each & {*SPLITS, "fold", "part", "split"}) for each in stems) >= len(names)


def _once_each(folder: Path, entries: Sequence[Entry], depth: int) -> list[Entry]:
    """Without images that an earlier split has too. Some sets come with a split that holds all the others."""
    alike = defaultdict(list)
    for entry in entries:
        alike[entry.label, file_stamp(folder / entry.name)[1]].append(entry)
    copies = set()
    for group in (each for each in alike.values() if len(each) > 1):
        first_split: dict[bytes, list[str]] = {}
        for entry in group:
            content, split = (
                sha256((folder / entry.name).read_bytes()).digest(),
                entry.name.split("/")[:depth],
            )
            if first_split.setdefault(content, split) != split:
                copies.add(entry)
    return [entry for entry in entries if entry not in copies]
