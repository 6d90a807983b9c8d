"""Estimating the target's class shares, and the score that does not depend on them."""

import numpy as np
import pytest

from tests.support.shifts import blobs
from uda_core.selection.combining import mean_logits, member_weights, merits
from uda_core.selection.fit import fit
from uda_core.selection.geometry import Geometry
from uda_core.selection.scores import Outputs, class_fit, cluster_fit

SOURCE, LABELS = blobs([100] * 4, seed=1)


def geometry(target, source=SOURCE, labels=LABELS):
    return Geometry.fit(source, labels, target).with_classes(source, labels, target, 4)


@pytest.mark.parametrize("counts", [(100, 100, 0, 0), (200, 60, 20, 20), (75, 75, 75, 75)])
def test_the_shares_are_found(counts):
    target, _ = blobs(counts, seed=2, shift=0.3)
    np.testing.assert_allclose(geometry(target).shares, np.divide(counts, sum(counts)), atol=0.03)


def test_a_shift_towards_one_class_is_not_taken_for_other_shares():
    target, _ = blobs([75] * 4, seed=2, shift=3 * SOURCE[LABELS == 0].mean(0))
    np.testing.assert_allclose(geometry(target).shares, 0.25)


@pytest.mark.parametrize("counts", [(80, 80, 80, 0), (60, 60, 60, 60)])
def test_the_true_classes_fit_better_than_split_swapped_or_merged_ones(counts):
    target, true = blobs(counts, seed=2, shift=5)
    split = np.where((true == 0) & (target[:, 0] > np.median(target[true == 0, 0])), 3, true)
    wrong = (split, np.array([1, 0, 2, 3])[true], np.maximum(true, 1), np.zeros_like(true))
    spaces = [geometry(target)]
    assert 1 >= fit(true, spaces) > max(fit(each, spaces) for each in wrong) + 0.05


def test_a_target_of_one_row_has_shares_and_a_fit():
    space = geometry(SOURCE[:1])
    assert (space.shares.sum(), fit(LABELS[:1], [space])) == (pytest.approx(1), 0)


def test_runs_are_weighed_by_their_fit_and_far_worse_ones_are_left_out():
    weights = member_weights(np.array([0.78, 0.8, 0.79, 0.5]), reference=0)
    np.testing.assert_allclose(weights, np.array([1, 1, np.exp(-1), 0]) / (2 + np.exp(-1)))
    assert member_weights(np.full(200, 0.5), None).sum() == pytest.approx(1)
    logits = np.log([[[0.9, 0.1]], [[0.2, 0.8]]]) + 500
    np.testing.assert_allclose(
        np.exp(mean_logits(logits, np.array([0.25, 0.75]))), [[0.375, 0.625]], rtol=1e-5
    )


def test_of_runs_that_fit_alike_the_consensus_and_the_names_decide():
    usual, odd = (20 * np.eye(2)[each] for each in ([0, 0, 1, 1], [0, 1, 0, 1]))
    plain = merits([usual, usual, odd], [0.5] * 3, named=None)
    np.testing.assert_allclose(plain, 0.5 + 0.5 * np.array([5 / 6, 5 / 6, 2 / 3]), atol=1e-6)
    assert merits([usual, usual, odd], [0.5] * 3, named=odd.argmax(1)).argmax() == 2


def test_the_default_scores_need_each_of_their_terms():
    space, sure = geometry(SOURCE), 10 * np.eye(4)

    def scored(predicted, noise=0):
        logits = sure[predicted] + noise * np.arange(len(predicted))[:, None] % 97
        outputs = Outputs(sure[LABELS], LABELS, logits, space)
        return np.array([class_fit(outputs), cluster_fit(outputs)])

    right, swapped = scored(LABELS), scored(np.array([1, 0, 2, 3])[LABELS])
    assert (right > 0.8).all()
    assert swapped[0] < right[0] - 0.1 and swapped[1] > 0.8
    # Confident, but cutting through the clusters.
    assert (scored(np.arange(len(LABELS)) % 4) < right - 0.3).all()
    # The same classes, from logits that do not cluster by them.
    assert (scored(LABELS, noise=31) < right - 0.1).all()
