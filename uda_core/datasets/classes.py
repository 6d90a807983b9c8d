"""Telling classes from other labels, and matching one domain's classes with another's."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from uda_core.datasets.images import ImageFiles
from uda_core.datasets.index import Index
from uda_core.datasets.names import as_number, folded, plain
from uda_core.datasets.readers import Entry, Reader
from uda_core.datasets.tables.format import column_statistics
from uda_core.datasets.tables.reader import FeatureTable
from uda_core.errors import InputError

log = logging.getLogger(__name__)
# More numbers than this are classes only if they look like a count or like codes.
_FEW_CLASSES = 20
_FAR = 4
# A correlation. Classes that are numbered in two blocks, such as animals and things, reach 0.87.
_IN_ORDER = 0.9
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 4096, 2048
_VAGUE = r"unknown|missing|none"


def are_measurements(index: Index) -> bool:
    """Whether the labels are a quantity, such as a price or an age."""
    if not all(re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", name) for name in index.classes):
        return False
    counts = Counter(index.labels)
    lone = sum(count == 1 for count in counts.values())
    numbers = [number for name in counts if (number := as_number(name or "")) is not None]
    if len(numbers) < len(counts):
        return 2 * lone > len(index) or len(counts) > _FEW_CLASSES
    if len(counts) > _FEW_CLASSES and _lie_in_order(index):
        return True
    if min(numbers) in (0, 1) and max(numbers) <= len(counts):
        return False
    # Codes of classes repeat, and lie far apart. Ages fill their range.
    fills_range = 2 * len(counts) > max(numbers) - min(numbers) and min(numbers) > 1
    return 2 * lone > len(index) or (len(counts) > _FEW_CLASSES and (fills_range or 4 * lone > len(counts)))


def _lie_in_order(index: Index) -> bool:
    """Whether the classes' centres lie along a line, in the order of their numbers, as a score's do."""
    if not isinstance(index.reader, FeatureTable):
        return False
    rows = index.reader.values[index.positions[:_SAMPLED_ROWS], :_SAMPLED_COLUMNS]
    numbers, classes = np.unique(np.array(index.labels[:_SAMPLED_ROWS], float), return_inverse=True)
    mean, scale = column_statistics(rows)
    centres = np.array([((rows[classes == at] - mean) / scale).mean(0) for at in range(len(numbers))])
    places = np.linalg.svd(centres - centres.mean(0), full_matrices=False)[0][:, 0]
    numbers -= numbers.mean()
    return bool(abs(places @ numbers) > _IN_ORDER * np.linalg.norm(numbers))


def marks_of_no_label(index: Index, source: Index | None = None) -> list[str]:
    """Labels such as -1 that mean "not labelled". Beside a `source`, any that it has are classes."""
    if source is None:
        numbers = [number for name in index.classes if (number := as_number(name)) is not None]
        negative = [number for number in numbers if number < 0]
        # -1, 0 and 1 are often classes. Beside more, or far off, a lone negative number is a mark.
        is_mark = len(negative) == 1 and (len(numbers) > 3 or -negative[0] > _FAR * max(1, *numbers))
        named = [name for name in index.classes if re.fullmatch("unlabell?ed", folded(name))]
        return [*map(str, negative), *named] if is_mark else named
    known = {folded(name) for name in source.classes}
    foreign = [name for name in index.classes if folded(name) not in known]
    return [name for name in foreign if re.fullmatch(rf"-\d+|unlabell?ed|{_VAGUE}", folded(name))]


def report_vague_classes(source: Index) -> None:
    for name in source.classes:
        if re.fullmatch(_VAGUE, folded(name)):
            log.warning(
                f"{name!r} counts as a class of {source.reader.title}; if it is none, delete its rows"
            )


def report_lookalikes(index: Index) -> None:
    """Warn of classes such as `cat` and `Cat`. That is usually a slip, but only the user can tell."""
    first_spelling: dict[str, str] = {}
    for name in index.classes:
        if (first := first_spelling.setdefault(plain(name) if name[0].isalpha() else name, name)) != name:
            log.warning(f"{index.reader.title} has both {first!r} and {name!r}; they count as two classes")


def spelt_alike(sources: Mapping[str, Index]) -> dict[str, Index]:
    """Several sources, with each class spelt as in the first that has it."""
    found: dict[str, Index] = {}
    for name, index in sources.items():
        matches = {old: new for earlier in found.values() for old, new in _matches(earlier, index).items()}
        if found and not matches:
            raise InputError(f"the source {name} has no class in common with {' or '.join(found)}")
        found[name] = index.relabelled(matches)
    return found


def in_terms_of(source: Index, target: Index) -> Index:
    """The target with the source's names for its classes. Only accuracy depends on this, never training."""
    target = target.relabelled(dict.fromkeys(marks_of_no_label(target, source)))
    if not target.classes:
        return target
    ours, theirs = source.reader.title, target.reader.title
    matches = _matches(source, target)
    if not matches:
        log.warning(
            f"no class of {theirs} (such as {target.classes[0]!r}) is one of {ours}'s "
            f"(such as {source.classes[0]!r}), so {theirs} counts as unlabelled"
        )
        return target.relabelled(dict.fromkeys(target.classes))
    if foreign := [name for name in target.classes if name not in matches]:
        log.warning(
            f"{ours} lacks {len(foreign)} of {theirs}'s classes, such as {foreign[0]!r}; "
            "accuracy counts their rows as wrong"
        )
    return target.relabelled(matches)


def class_numbers(reader: Reader, classes: Sequence[str]) -> dict[int, int]:
    """For each labelled row, its class's place among a model's `classes`, or -1 if it is none of them."""

    def index(rows: Reader) -> Index:
        names, labels = zip(*((each.name, each.label) for each in rows.entries()), strict=True)
        return Index(rows, pa.table({"name": names, "label": pa.array(labels, pa.string())}), "")

    known = index(ImageFiles("the model", Path(), [Entry(name, name) for name in classes]))
    places, labels = (
        {name: place for place, name in enumerate(classes)},
        in_terms_of(known, index(reader)).labels,
    )
    return {row: places.get(label, -1) for row, label in enumerate(labels) if label is not None}


def _matches(source: Index, target: Index) -> dict[str, str]:
    """The source's class for each of the target's. Names come first, as lists number classes differently."""
    ours, theirs = _numbers(source), _numbers(target)
    by_folder = source.reader.numbering and (target.reader.numbering or _has_folders(target, source.classes))
    if not ours or not theirs or by_folder:
        spelt = {folded(name): name for name in source.classes}
        named = {name: spelt[folded(name)] for name in target.classes if folded(name) in spelt}
        # Two of the source's classes may differ in case alone.
        return named | {name: name for name in set(source.classes) & set(target.classes)}
    if any({number + shift for number in ours} == set(theirs) for shift in (-1, 1)):
        raise InputError(
            f"{source.reader.title} numbers its classes from {min(ours)} and {target.reader.title} from "
            f"{min(theirs)}; number them alike"
        )
    return {name: ours[number] for number, name in theirs.items() if number in ours}


def _has_folders(index: Index, names: list[str]) -> bool:
    """Whether its classes come from folders with these names, even if the names look like numbers."""
    paths = index.table["name"].to_pylist()
    return {*index.classes} <= {*names} and all(
        label in path.split("/")[:-1] for path, label in zip(paths, index.labels, strict=True) if label
    )


def _numbers(index: Index) -> dict[int, str]:
    """The classes by the numbers that were written for them; empty if they were written as names."""
    written: Mapping[str, str] = index.reader.numbering or {name: name for name in index.classes}
    numbered = {number: name for text, name in written.items() if (number := as_number(text)) is not None}
    return numbered if len(numbered) == len(written) else {}
