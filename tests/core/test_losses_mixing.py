from collections import Counter

import pytest
import torch

from tests.support import plain
from tests.support.plain import assert_close
from uda_core.losses.mixing import blend, choose_partners, fill_pool, row_risks

MIXES = ("emixup", "other_class", "mixup")


def partner_counts(labels, mix, *, scores=(0, 0, 0, 0), member=None, draws=200):
    """How often each row becomes the partner of row 0, whose class scores are `scores`."""
    labels = torch.tensor(labels)
    logits = torch.tensor(scores).float().expand(len(labels), -1)
    member = torch.tensor(member or [1] * len(labels)).bool()
    return Counter(int(choose_partners(labels, logits, member, mix)[0]) for _ in range(draws))


def test_each_row_is_paired_with_its_least_likely_other_class_among_the_members():
    for _ in range(20):
        labels, logits, member = torch.randint(8, (14,)), torch.randn(14, 8), torch.rand(14) < 0.7
        for row, partner in enumerate(choose_partners(labels, logits, member, "emixup")):
            others = set(labels[member].tolist()) - {int(labels[row])}
            assert member[partner]
            assert labels[partner] == min(others, key=logits[row].tolist().__getitem__)


def test_the_partner_is_uniform_within_the_least_likely_class():
    counts = partner_counts([0, 1, 2, 2, 2, 3], "emixup", scores=(9, 2, -5, 1), draws=300)
    assert counts.keys() == {2, 3, 4}
    assert min(counts.values()) > 70


def test_an_absent_class_gives_way_to_the_next_least_likely():
    assert partner_counts([0, 1, 3], "emixup", scores=(9, 2, -5, 1), draws=20).keys() == {2}


def test_a_class_held_only_by_rejected_rows_is_absent():
    counts = partner_counts([0, 1, 2], "emixup", scores=(9, 2, -5, 1), member=[1, 1, 0], draws=20)
    assert counts.keys() == {1}


def test_a_misclassified_row_is_not_paired_with_its_own_class():
    assert partner_counts([0, 0, 1, 2], "emixup", scores=(-9, 2, 1, 0), draws=20).keys() == {3}


def test_other_class_draws_a_class_before_it_draws_a_row():
    counts = partner_counts([0, 0, 1, 2, 2, 2, 2], "other_class", scores=(9, 2, -5, 1))
    assert counts.keys() == {2, 3, 4, 5, 6}
    assert 75 < counts[2] < 125


def test_plain_mixup_takes_any_other_member():
    assert partner_counts([0, 0, 1, 2, 3], "mixup", member=[1, 1, 1, 0, 1], draws=60).keys() == {1, 2, 4}


@pytest.mark.parametrize("mix", MIXES)
def test_a_pool_of_one_class_pairs_different_rows(mix):
    assert partner_counts([1, 1, 1, 2], mix, member=[1, 1, 1, 0], draws=40).keys() == {1, 2}


@pytest.mark.parametrize("mix", MIXES)
def test_a_lone_member_is_its_own_partner(mix):
    assert partner_counts([0, 1, 2], mix, member=[1, 0, 0], draws=20).keys() == {0}


def test_without_mixing_a_row_is_its_own_partner():
    assert partner_counts([0, 1, 2], "none", draws=5).keys() == {0}


def test_accepted_rows_keep_their_slots_and_fill_the_others():
    accepted = torch.tensor([0, 0, 0, 1, 0, 1]).bool()
    pools = {tuple(fill_pool(accepted, torch.arange(3, 6)).tolist()) for _ in range(40)}
    assert pools == {(3, 3, 5), (3, 5, 5)}


def test_with_no_accepted_row_the_slots_take_rows_from_outside():
    taken = torch.cat([fill_pool(torch.zeros(6).bool(), torch.arange(3, 6)) for _ in range(20)])
    assert set(taken.tolist()) == {0, 1, 2}


def test_alpha_is_the_share_of_the_row_itself():
    rows, partners = torch.randn(3, 2, 4, 4), torch.tensor([2, 0, 0])
    assert_close(blend(rows, partners, 0.6), 0.6 * rows + 0.4 * rows[partners])


def test_risks_compare_probabilities_with_soft_labels():
    logits, targets = torch.randn(5, 4), torch.randn(5, 4).softmax(1)
    probabilities = torch.stack([plain.softmax(row) for row in logits])
    squared = ((probabilities - targets) ** 2).sum(1)
    assert_close(row_risks(logits, targets, "mse"), squared)
    assert_close(row_risks(logits, targets, "mse_class_mean"), squared / 4)
    assert_close(row_risks(logits, targets, "cross_entropy"), -(targets * probabilities.log()).sum(1))
