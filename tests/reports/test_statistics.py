"""The verdicts, on simulated arms whose truth is known."""

import numpy as np
import pytest
from scipy import stats

from sweeps.reports.statistics import paired_difference

TABLES = 4000
LEVELS = np.array([85, 98, 99, 88, 72, 70])[:, None]


def signs(random, gaps, deviations, seeds=3):
    """One table's verdicts for arms that are `gaps` above the reference."""
    noise = random.normal(size=(len(gaps) + 1, len(LEVELS), seeds)) * np.reshape(deviations, (-1, 1))
    reference, *arms = LEVELS + noise + np.reshape([0, *gaps], (-1, 1, 1))
    return [paired_difference(arm, reference, len(gaps)).sign for arm in arms]


@pytest.mark.parametrize("arms", [2, 5, 7])
@pytest.mark.parametrize(
    "deviations", [0.5, (1.5, 0.2, 0, 1.5, 0.5, 0.5)], ids=["even noise", "uneven noise"]
)
def test_equal_arms_get_a_false_verdict_in_at_most_five_percent_of_tables(arms, deviations):
    random = np.random.default_rng(0)
    assert np.mean([any(signs(random, [0] * (arms - 1), deviations)) for _ in range(TABLES)]) <= 0.05


@pytest.mark.parametrize("arms", [2, 5, 7])
def test_a_gap_of_one_point_is_found_at_least_eighty_percent_of_the_time(arms):
    random = np.random.default_rng(0)
    assert np.mean([signs(random, [1] + [0] * (arms - 2), 0.5)[0] == 1 for _ in range(TABLES // 4)]) >= 0.8


def test_one_task_gives_the_paired_t_interval():
    arm, reference = np.random.default_rng(0).normal(size=(2, 1, 5))
    expected = stats.ttest_rel(arm[0], reference[0]).confidence_interval(1 - 0.05 / 3)
    assert paired_difference(arm, reference, comparisons=3).interval == pytest.approx(tuple(expected))


def test_what_seeds_and_tasks_share_is_not_noise():
    random = np.random.default_rng(0)
    reference = LEVELS + random.normal(0, 5, (6, 3))
    arm = reference + np.array([0, 0, 0, 0, 1, 5])[:, None] + random.normal(0, 0.01, (6, 3))
    assert paired_difference(arm, reference, 1).interval == pytest.approx((1, 1), abs=0.02)


def test_one_seed_gives_no_verdict():
    difference = paired_difference(LEVELS + 20.0, LEVELS + 0.0, 1)
    assert (difference.mean, difference.interval, difference.sign) == (20, None, 0)


@pytest.mark.parametrize(("tasks", "seeds"), [(1, 2), (1, 3), (2, 2)])
def test_seeds_that_tie_near_the_ceiling_do_not_fake_a_verdict(tasks, seeds):
    one_row = 100 / 498
    tables = 100 - one_row * np.random.default_rng(0).poisson(1, (1000, 5, tasks, seeds))
    false = [
        any(paired_difference(arm, reference, 4, one_row).sign for arm in arms) for reference, *arms in tables
    ]
    assert np.mean(false) <= 0.05
