import hashlib
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uda_core.datasets.splits import validation_mask


def rows_of(sizes):
    labels = [label for label, size in enumerate(sizes) for _ in range(size)]
    return [(hashlib.sha256(b"%d" % row).hexdigest()[:16], label) for row, label in enumerate(labels)]


def held_out(rows):
    mask = validation_mask(*zip(*rows, strict=True))
    return [row for row, held in zip(rows, mask, strict=True) if held]


def test_a_tenth_of_each_class_is_held_out_and_small_classes_keep_a_row_on_each_side():
    counts = Counter(label for _, label in held_out(rows_of([200, 31, 7, 2, 1])))
    assert counts == {0: 20, 1: 3, 2: 1, 3: 1}


@given(st.permutations(rows_of([20, 12])))
def test_the_split_ignores_the_order_of_rows(rows):
    assert set(held_out(rows)) == set(held_out(sorted(rows)))


@pytest.mark.parametrize("relabelled", [0, 1])
def test_copies_fall_on_one_side_whatever_their_labels(relabelled):
    rows = rows_of([30, 30])
    held = held_out(rows + [(row_id, label ^ relabelled) for row_id, label in rows])
    assert set(Counter(row_id for row_id, _ in held).values()) == {2}


def test_the_split_is_spread_through_rows_that_are_ordered_by_id():
    rows = sorted(rows_of([1000]))
    assert 30 < len(set(held_out(rows)) & set(rows[:500])) < 70
