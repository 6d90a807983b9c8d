"""Choosing with a few labels, calibrating, and measuring accuracy, on runs whose faults are known."""

import numpy as np
import pytest

from uda_core.selection import calibration
from uda_core.selection.accuracy import accuracy_of, overall_accuracy, were_picked
from uda_core.selection.combining import mean_logits
from uda_core.selection.labelling import MOST_PICKS, Votes

CLASSES = 5


def runs(rows, seed=0, faults=(0.02, 0.25, 0.3, 0.35)):
    """The truth, and logits of runs that err on their own share of 40 groups of rows."""
    random = np.random.default_rng(seed)
    groups = random.integers(40, size=rows)
    truth = groups % CLASSES
    shifts = [(random.random(40) < share) * random.integers(1, CLASSES, 40) for share in faults]
    guesses = [(truth + each[groups]) % CLASSES for each in shifts]
    return truth, [5 * np.eye(CLASSES)[each] + random.normal(0, 0.3, (rows, CLASSES)) for each in guesses]


@pytest.mark.parametrize("seed", range(5))
def test_ten_picked_labels_overrule_a_merit_that_is_wrong(seed):
    truth, logits = runs(600, seed)
    votes = Votes(logits, np.array([0.5, 0.5, 0.5, 0.6]))
    picks = votes.worth_labelling(10)
    assert votes.dispute[picks].min() > 0.1
    chosen = mean_logits(logits, votes.weights({row: truth[row] for row in picks}, range(4)))
    assert (chosen.argmax(1) == truth).mean() > 0.92 > (logits[3].argmax(1) == truth).mean()


def test_a_longer_list_starts_as_the_shorter_and_never_repeats_a_row():
    votes = Votes(runs(50)[1], np.zeros(4))
    assert votes.worth_labelling(MOST_PICKS)[:12] == votes.worth_labelling(12)
    assert sorted(votes.worth_labelling(MOST_PICKS)) == list(range(50))


def test_copies_of_a_disputed_row_are_listed_once():
    logits = [np.r_[each, np.tile(5 * np.eye(CLASSES)[at], (400, 1))] for at, each in enumerate(runs(600)[1])]
    assert sum(row >= 600 for row in Votes(logits, np.zeros(4)).worth_labelling(30)) == 1


def test_only_allowed_runs_get_a_weight_and_ties_go_by_merit():
    truth, logits = runs(100, faults=(0, 0, 0))
    weights = Votes(logits, np.array([0.9, 0.1, 0.5])).weights({3: truth[3]}, [1, 2])
    assert weights.tolist() == [0, 0, 1]


def test_calibrating_meets_the_accuracy_and_never_makes_a_model_surer():
    logits = runs(200)[1][0]
    for accuracy in (0.3, 0.6, 0.9):
        temperature = calibration.temperature_for(logits, accuracy)
        assert calibration.confidences(logits, temperature).mean() == pytest.approx(accuracy, abs=0.002)
    assert calibration.temperature_for(logits / 10, 0.9) == 1
    assert np.isfinite(calibration.temperature_for(1e9 * logits, -1))


def test_labels_correct_a_confidence_that_is_too_high():
    truth, logits = runs(600)
    votes, predicted = Votes(logits, np.zeros(4)), logits[3].argmax(1)
    labels = {row: truth[row] for row in votes.worth_labelling(30)}
    expected = votes.expected_accuracy(predicted, np.ones(600), labels)
    assert (predicted == truth).mean() < 0.8 and expected == pytest.approx(
        (predicted == truth).mean(), abs=0.07
    )


def test_the_interval_is_clopper_and_pearsons():
    found = accuracy_of(22, 30)
    assert (found.low, found.high) == pytest.approx((0.5411, 0.8772), abs=1e-4)
    assert (accuracy_of(0, 5).low, accuracy_of(5, 5).high) == (0, 1)


@pytest.mark.parametrize("rows", [150, 1000])
@pytest.mark.parametrize(
    ("picked", "filled", "at_random"), [(0, 1, 30), (30, 1, 30), (30, 0.5, 60), (100, 1, 40)]
)
def test_the_interval_covers_the_truth_whichever_rows_were_labelled(rows, picked, filled, at_random):
    """Over 400 draws of the labelled rows, on ten targets."""
    random, covered, plainly, misses = np.random.default_rng(0), [], [], []
    for seed in range(10):
        truth, logits = runs(rows, seed, faults=(0.15, 0.1, 0.1))
        is_right = logits[0].argmax(1) == truth
        order = Votes(logits, np.zeros(3)).worth_labelling(MOST_PICKS)
        for _ in range(40):
            listed = random.permutation(order[:picked])[: round(filled * picked)]
            labelled = np.union1d(listed, random.permutation(rows)[:at_random]).astype(int)
            found = overall_accuracy(is_right[labelled], were_picked(labelled, order, rows), rows)
            plain = accuracy_of(is_right[labelled].sum(), len(labelled))
            plainly.append(plain.low <= is_right.mean() <= plain.high)
            if found:
                covered.append(found.low <= is_right.mean() <= found.high)
                misses.append(found.mean - is_right.mean())
    assert len(covered) > 390 and np.mean(covered) >= 0.95 and abs(np.mean(misses)) < 0.03
    if picked == 100 and rows == 1000:
        assert np.mean(plainly) < 0.8, "taking all the labels for a sample would mislead"


def test_picked_rows_alone_give_no_accuracy():
    assert were_picked(["b", "a", "c"], [*"abcdefg"], 1000).all()
    assert overall_accuracy(np.ones(3, bool), np.ones(3, bool), 1000) is None
