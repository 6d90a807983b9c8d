"""The source's validation split."""

from collections import defaultdict
from collections.abc import Sequence

from uda_core.datasets.index import Index

VALIDATION_SHARE = 0.1


def source_split(source: Index) -> tuple[list[int], list[bool]]:
    """Each row's class number, and whether it is in the validation split."""
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(source.classes)}
    labels = [numbers[label] for label in source.labels]
    return labels, validation_mask(source.ids, labels)


def validation_mask(ids: Sequence[str], labels: Sequence[int]) -> list[bool]:
    """A tenth of each class, chosen by content: the same for every run, with copies on one side.

    A class with two or more distinct rows has at least one on each side.
    """
    distinct: dict[int, set[str]] = defaultdict(set)
    for row_id, label in zip(ids, labels, strict=True):
        distinct[label].add(row_id)
    held_out: set[str] = set()
    for members in distinct.values():
        count = min(max(1, round(VALIDATION_SHARE * len(members))), len(members) - 1)
        # Rows are ordered by id. Ordering by its reverse spreads the split through them.
        held_out.update(sorted(members, key=lambda row_id: row_id[::-1])[:count])
    return [row_id in held_out for row_id in ids]
