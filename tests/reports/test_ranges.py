"""What a search says of its settings, on scores whose truth is known."""

import re
from itertools import compress

import numpy as np
import pytest

from sweeps.reports.ranges import as_good, statements
from sweeps.search.surface import Scored, Surface
from sweeps.spaces.definition import Axis

RATE, IDLE, KIND = Axis(low=1, high=100, log=True), Axis(low=0, high=1), Axis(choices=("a", "b", "c"))


def searched(axes, truth, seed, candidates=12, luck=0.01):
    """Successive halving over random points. Returns the scores and the finishers, best first."""
    random, scored = np.random.default_rng(seed), []

    def drawn(axis):
        if axis.choices:
            return str(random.choice(axis.choices))
        return float(axis.high ** random.random()) if axis.log else random.random()

    going = [{name: drawn(axis) for name, axis in axes.items()} for _ in range(candidates)]
    for share in (0.25, 0.5, 1):
        rung = [Scored(each, 0, share, share + truth(each) + luck * random.normal()) for each in going]
        scored += rung
        ranked = [each.point for each in sorted(rung, key=lambda each: -each.score)]
        going = ranked[: max(2, len(ranked) // 3)]
    return scored, ranked


def peak_at_10(point):
    return -0.2 * (np.log10(point["rate"]) - 1) ** 2


@pytest.mark.parametrize("axes", [{"rate": RATE}, {"rate": RATE, "idle": IDLE}])
def test_the_range_holds_the_best_value_and_not_the_far_ends(axes):
    holds = ends_kept = 0
    for seed in range(10):
        scored, finishers = searched(axes, peak_at_10, seed, candidates=16)
        kept = [*compress(*as_good(Surface(axes, scored), "rate", RATE, finishers[0]))]
        holds += kept[0] <= 10 <= kept[-1]
        ends_kept += (kept[0] == 1) + (kept[-1] == 100)
    assert holds >= 9 and ends_kept <= 2


def test_luck_alone_is_seldom_taken_for_an_effect_or_a_lead():
    said = [statements({"rate": RATE}, *searched({"rate": RATE}, lambda _: 0, seed)) for seed in range(20)]
    assert sum(lines[0] == "rate: its values from 1 to 100 cannot be told apart." for lines in said) >= 17
    assert sum(" ties with rate=" in lines[-1] for lines in said) >= 16


def test_choices_that_are_worse_are_named():
    axes = {"kind": KIND, "idle": IDLE}
    lines = statements(axes, *searched(axes, lambda point: -0.3 * (point["kind"] == "b"), 0))
    assert lines[0] == "kind matters: a, c cannot be told apart; b is worse."
    assert lines[1].startswith("idle: its values from 0 to 1 cannot")


def test_scores_that_are_all_equal_tell_nothing_apart():
    lines = statements({"rate": RATE}, *searched({"rate": RATE}, lambda _: 0, 0, luck=0))
    assert "matters" not in lines[0] and "ties" in lines[1]


def test_no_value_is_called_both_worse_and_a_tie():
    compared = 0
    for seed in range(30):
        scored, finishers = searched({"rate": RATE}, peak_at_10, seed, candidates=4, luck=0.03)
        verdict, *ties = statements({"rate": RATE}, scored, finishers)
        low, high = (re.search(rf"{side} ([\d.]+)", verdict) for side in ("below", "above"))
        for value in map(float, re.findall(r"rate=(\d+\.?\d*)", " ".join(ties))):
            assert (float(low[1]) if low else 1) <= value <= (float(high[1]) if high else 100)
            compared += bool(low or high)
    assert compared
