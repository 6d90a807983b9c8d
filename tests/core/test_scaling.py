"""The four scalings, and wild cells."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support.shifts import blobs
from uda_core.datasets.tables.fences import fences
from uda_core.inputs.scaling import fit_scaler
from uda_core.selection.shares import row_weights

SOURCE, LABELS = blobs([50] * 4, seed=1)
SCALINGS = ("source", "domain", "ranks", "none")


def scaled(scaling, source, target, weights=None):
    scalers = fit_scaler(scaling, source, source, weights), fit_scaler(scaling, target, source)
    return [
        each(torch.from_numpy(rows)).numpy() for each, rows in zip(scalers, (source, target), strict=True)
    ]


def test_by_the_source_a_far_target_keeps_its_place_and_shape():
    _, target = scaled("source", SOURCE, SOURCE + 100)
    np.testing.assert_allclose(target, (SOURCE + 100 - SOURCE.mean(0)) / SOURCE.std(0), rtol=1e-4)


def test_by_domain_undoes_a_shift_and_a_gain_and_ranks_any_rising_map():
    np.testing.assert_allclose(*scaled("domain", SOURCE, 3 * SOURCE + 100), atol=1e-4)
    source, target = scaled("ranks", SOURCE, np.exp(SOURCE))
    np.testing.assert_array_equal(source, target)
    np.testing.assert_allclose([source.mean(), source.std()], [0, 1], atol=0.02)


def test_unscaled_sparse_counts_stay_as_they_are():
    counts = np.random.default_rng(0).poisson(np.geomspace(0.002, 1, 50), (400, 50)).astype(np.float32)
    np.testing.assert_array_equal(scaled("none", counts, counts)[1], counts)


@pytest.mark.parametrize("scaling", ["domain", "ranks"])
def test_weights_stop_a_missing_class_from_passing_for_a_shift(scaling):
    kept = LABELS < 2
    weights = row_weights(LABELS, np.array([0.5, 0.5, 0, 0]))
    source, target = scaled(scaling, SOURCE, SOURCE[kept], weights)
    np.testing.assert_allclose(source[kept], target, atol=0.03)
    source, target = scaled(scaling, SOURCE, SOURCE[kept])
    assert np.abs(source[kept] - target).max() > 1


@given(st.sampled_from(SCALINGS), st.integers(0, 1), st.integers(0, 11), st.sampled_from([-9999, 1e20]))
def test_one_wild_cell_stays_small_and_leaves_its_column_its_spread(scaling, side, column, value):
    domains = [SOURCE.copy(), SOURCE + 1]
    clean = scaled(scaling, *domains)
    domains[side][7, column] = value
    for before, after in zip(clean, scaled(scaling, *domains), strict=True):
        assert np.abs(after).max() < 100 * before.std()
        assert np.delete(after, 7, 0)[:, column].std() > 0.2 * before[:, column].std()


@pytest.mark.parametrize("rows", [1, 2, 5, 200])
def test_ordinary_cells_are_never_wild(rows):
    low, high = fences(SOURCE[:rows])
    assert (SOURCE[:rows].clip(low, high) == SOURCE[:rows]).all()
