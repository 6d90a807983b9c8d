"""The names that the two packages offer, and what using them leaves alone."""

import csv
import subprocess
import sys

import pytest
import torch

import sweeps
import uda_core
from sweeps.reports.outputs import write_outputs
from tests.support.simulation import simulate
from uda_core.models.backbones import timm_network


@pytest.mark.parametrize("package", [sweeps, uda_core])
def test_every_public_name_is_there(package):
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__
    assert not hasattr(package, "absent")


@pytest.mark.parametrize(
    ("code", "too_slow"),
    [
        ("import sweeps, uda_core, sweeps.cli.app", {"torch", "numpy", "ray"}),
        ("from sweeps import open_sweep, run_sweep", {"torch", "ray", "matplotlib"}),
    ],
)
def test_slow_libraries_wait_until_they_are_needed(code, too_slow):
    imported = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not too_slow & set(imported.split())


def test_an_opened_sweep_has_its_table_and_writes_nothing(tmp_path, shapes):
    arms = [{"name": "good", "set": {"gamma": 3}}, {"name": "poor", "set": {"gamma": 300}}]
    record = simulate(tmp_path, shapes, {"method": "mdd", "arms": arms})
    files = set(tmp_path.rglob("*"))
    sweep = sweeps.open_sweep(tmp_path)
    assert (len(sweep.results), len(sweep.history), sweep.arms["verdict"].to_pylist()) == (
        6,
        24,
        ["reference", "worse"],
    )
    assert set(tmp_path.rglob("*")) == files
    write_outputs(record)
    written = list(csv.DictReader((tmp_path / "tables/arms.csv").open()))
    assert [float(row["avg mean"]) for row in written] == sweep.arms["avg mean"].to_pylist()


@pytest.mark.parametrize("frozen", [True, False])
def test_preparing_a_run_leaves_the_callers_random_numbers_and_allocator_alone(
    shapes, tmp_path, monkeypatch, frozen
):
    monkeypatch.setenv("UDA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(
        "uda_core.inputs.images.timm_network", lambda spec, download: timm_network(spec, download=False)
    )
    # The allocator is changed through ctypes.
    monkeypatch.setattr("uda_core.training.process.ctypes", None)
    state = torch.get_rng_state()
    run = sweeps.prepare_run(
        "dan", dataset=str(shapes), tasks="dark:light", backbone="test_resnet", image_size=32, frozen=frozen
    )
    assert run.task.weights
    assert torch.get_rng_state().equal(state)
