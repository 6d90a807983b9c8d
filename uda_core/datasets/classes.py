"""Matching a target's class names with its source's. Only accuracy depends on this, never training."""

import logging
from collections.abc import Mapping

from uda_core.datasets.index import Index
from uda_core.datasets.names import as_number, folded, plain
from uda_core.errors import InputError

log = logging.getLogger(__name__)


def report_lookalikes(index: Index) -> None:
    """Warn of classes such as `cat` and `Cat`. That is usually a slip, but only the user can tell."""
    first_spelling: dict[str, str] = {}
    for name in index.classes:
        if (first := first_spelling.setdefault(plain(name) if name[0].isalpha() else name, name)) != name:
            log.warning(f"{index.reader.title} has both {first!r} and {name!r}; they count as two classes")


def in_terms_of(source: Index, target: Index) -> Index:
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
