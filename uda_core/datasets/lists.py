"""Image lists: on each line a path and, if the domain is labelled, a class."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from uda_core.datasets.folders import IMAGE_SUFFIXES
from uda_core.datasets.images import ImageFiles
from uda_core.datasets.locating import ImageFinder
from uda_core.datasets.names import as_number, class_name, composed, without_missing
from uda_core.datasets.readers import Entry
from uda_core.errors import InputError, some_of
from uda_core.files import read_text

LIST_FOLDERS = ("image_list", "list", "lists")
_IMAGE = "(?:" + "|".join(map(re.escape, IMAGE_SUFFIXES)) + ")"
_LINE = re.compile(rf"(.+{_IMAGE})[\"']?(?:[\s,;|]+(.*))?", re.IGNORECASE)
_PUNCTUATION = " \t\xa0\"',;|"
_DEEPEST_CLASS_FOLDER = 3
_LONGEST_LINE = 5000


class Line(NamedTuple):
    number: int
    path: str
    label: str | None


def is_list(path: Path) -> bool:
    """Tells a list from a README or a file of class names: most of its first lines name an image."""
    with path.open("rb") as file:
        # Without the zero bytes, a UTF-16 list is taken for a list, and refused by name when it is read.
        start = file.read(_LONGEST_LINE).replace(b"\0", b"")
    lines = [line for line in start.splitlines() if line.strip(b" \t,;") and not line.startswith(b"#")]
    naming = [line for line in lines if re.search(_IMAGE.encode() + rb"\b", line, re.IGNORECASE)]
    return 2 * len(naming) >= len(lines) > 0


def read_lines(listing: Path) -> list[Line]:
    lines: list[Line] = []
    for number, written in enumerate(read_text(listing).splitlines(), start=1):
        text = written.strip(_PUNCTUATION + "\ufeff\x1a")
        if len(text) < _LONGEST_LINE and (parsed := _LINE.fullmatch(text)) and not text.startswith("# "):
            label = class_name((parsed[2] or "").strip(_PUNCTUATION))
            if re.fullmatch(r"-?\d+[\s,;|]+[-\d#].*", label):
                raise InputError(f"{listing}, line {number}: expected one class, not {label!r:.80}")
            lines.append(Line(number, parsed[1].replace("\\", "/"), None if label == "-1" else label))
        # Before the first image, a line that names no file is a title or a header.
        elif text and not text.startswith("#") and (lines or re.search(r"\w\.[A-Za-z]{3}", text)):
            raise InputError(
                f"{listing}, line {number}: expected an image's path and perhaps its class, not {text!r:.80}"
            )
    if not lines:
        raise InputError(f"{listing} lists no images")
    labels = without_missing(line.label for line in lines)
    return [line._replace(label=label) for line, label in zip(lines, labels, strict=True)]


def list_entries(listing: Path, finder: ImageFinder) -> list[Entry]:
    """The listed images with their labels as written."""
    return _located(listing, read_lines(listing), finder)


def list_reader(title: str, listing: Path, finder: ImageFinder) -> ImageFiles:
    """The listed images, with classes named after their folders wherever folders tell them apart."""
    lines = read_lines(listing)
    numbering = _numbering(lines)
    labels = [numbering.get(line.label, line.label) if line.label else None for line in lines]
    if not any(labels) and len(set(folders := [_folder(line, 1) for line in lines])) > 1:
        labels = folders
    found = _located(listing, lines, finder)
    entries = [Entry(entry.name, label) for entry, label in zip(found, labels, strict=True)]
    return ImageFiles(title, finder.root, entries, numbering)


def _located(listing: Path, lines: Sequence[Line], finder: ImageFinder) -> list[Entry]:
    entries, lost = [], []
    first_to_name: dict[str, Line] = {}
    for line in lines:
        name = finder.find(line.path, line.label)
        if name is None:
            lost.append(f"{line.path!r} (line {line.number})")
            continue
        first = first_to_name.setdefault(name, line)
        if _folder(first, 1) and _folder(line, 1) and _folder(first, 1) != _folder(line, 1):
            raise InputError(
                f"{listing}, lines {first.number} and {line.number}: two paths lead to the one file {name}"
            )
        entries.append(Entry(name, line.label))
    if lost:
        raise InputError(
            f"{listing}: {len(lost):,} of {len(lines):,} paths name no single image in {finder.home}: "
            + some_of(lost)
        )
    return entries


def _folder(line: Line, depth: int) -> str | None:
    folders = [name for name in line.path.split("/")[:-1] if name.lower() not in ("", ".", "..", "images")]
    return composed(folders[-depth]) if depth <= len(folders) else None


def _numbering(lines: Sequence[Line]) -> dict[str, str]:
    """For each class number the folder that holds most of its images, if no two numbers share one."""
    if any(line.label and as_number(line.label) is None for line in lines):
        return {}
    for depth in range(1, _DEEPEST_CLASS_FOLDER + 1):
        folders: dict[str, Counter[str | None]] = defaultdict(Counter)
        for line in lines:
            if line.label:
                folders[line.label][_folder(line, depth)] += 1
        names = {
            number: name
            for number, counts in folders.items()
            for name, count in counts.most_common(1)
            if name and 2 * count > counts.total()
        }
        if len(set(names.values())) == len(folders):
            return names
    return {}
