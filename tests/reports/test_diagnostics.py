import numpy as np
import pytest

from uda_core.diagnostics.probes import a_distance, combined_risk


def test_a_distance_spans_its_range_whatever_the_domains_sizes():
    large, small = np.split(np.random.default_rng(0).normal(size=(1200, 8)), [1000])
    assert a_distance(large, small) < 0.3
    assert a_distance(large, small + 10) == 2


def test_combined_risk_is_high_only_where_the_domains_disagree_on_classes():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=400)
    source, target = 8 * labels[:, None] + random.normal(size=(2, 400, 4))
    assert combined_risk(source, labels, target, labels) == 0
    assert combined_risk(source, labels, target, 1 - labels) == pytest.approx(1, abs=0.15)


def test_combined_risk_sees_through_noise_in_many_dimensions():
    random = np.random.default_rng(0)
    (source, target), labels = random.normal(size=(2, 100, 500)), random.integers(2, size=100)
    assert combined_risk(source, labels, target, labels) > 0.7
