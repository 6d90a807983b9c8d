"""A record that is damaged, full or moved still opens, and its sweep ends as an unbroken one would."""

import errno
import os
import shutil

import pytest

from sweeps.record.store import KEPT_MODELS, Record
from tests.support.commands import TINY, outcomes, uda_sweep
from tests.support.simulation import GAMMA_SEARCH, RAISES, simulate, simulated


@pytest.fixture(scope="module")
def search(shapes):
    flags = ("--dataset", shapes, "--tasks", "dark:light", *TINY, "--samples", 4)
    return lambda out: uda_sweep("run", "--space", "dada_search", *flags, "--out", out)


@pytest.fixture(scope="module")
def unbroken(search, tmp_path_factory):
    search(folder := tmp_path_factory.mktemp("unbroken"))
    return outcomes(folder)


@pytest.fixture(scope="module")
def half_done(search, tmp_path_factory):
    """Stopped by a full disk while a promoted run was being committed."""
    folder, sync = tmp_path_factory.mktemp("half"), os.fsync

    def fills_up(descriptor):
        if any(folder.glob("runs/*/.checkpoint-4.*")):
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", fills_up)
        stopped = search(folder)
    assert stopped.status == 2
    assert "No space left on device" in stopped.output
    assert "to resume" in stopped.output
    return folder


def test_a_sweep_resumes_after_a_full_disk_and_a_move(search, half_done, unbroken, tmp_path):
    shutil.copytree(half_done, moved := tmp_path / "elsewhere")
    assert uda_sweep("report", moved).status == 0
    assert search(moved).status == 0
    assert outcomes(moved) == unbroken


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("checkpoint-2.*", "is damaged, so the run starts again"),
        ("arrays-2.*", "arrays-2.safetensors is damaged"),
        ("run.json", "run.json is damaged"),
    ],
)
def test_damaged_files_are_named_and_their_runs_redone(
    search, half_done, unbroken, tmp_path, pattern, message
):
    shutil.copytree(half_done, folder := tmp_path / "damaged")
    for path in folder.glob(f"runs/*/{pattern}"):
        content = path.read_bytes()
        path.write_bytes(content[:-99] + bytes(99) if "checkpoint" in pattern else content[:99])
    assert uda_sweep("status", folder).status == 0
    resumed = search(folder)
    assert (resumed.status, message in resumed.output) == (0, True)
    assert outcomes(folder) == unbroken


def test_checkpoints_that_cannot_be_used_are_deleted_as_a_search_goes(tmp_path, shapes):
    most = 0
    with simulated(tmp_path, shapes, GAMMA_SEARCH | {"samples": 100}) as simulation:
        while not simulation.record.outcome:
            simulation.run(most_commits=len(simulation.trained) + 10)
            most = max(most, len(list(tmp_path.glob("runs/*/checkpoint-*"))))
    assert len(simulation.trained) == len(set(simulation.trained)), "none was needed again"
    assert most <= 55
    assert len(list(tmp_path.glob("runs/*/checkpoint-*"))) == KEPT_MODELS + 1, "and source-only's"


def test_damaged_labels_are_named_and_rewritten(search, half_done, tmp_path):
    shutil.copytree(half_done, folder := tmp_path / "damaged")
    for path in folder.glob("data/*.parquet"):
        path.write_bytes(path.read_bytes()[:99])
    assert "running the sweep again rewrites it" in uda_sweep("status", folder).output
    assert search(folder).status == 0


def test_a_sweep_in_which_everything_fails_alike_stops_early(tmp_path, shapes):
    record = simulate(tmp_path, shapes, GAMMA_SEARCH | {"samples": 50}, lambda *_: RAISES)
    assert (len(record.runs), record.outcome) == (5, None)


def test_arms_that_work_finish_after_arms_that_fail(tmp_path, shapes):
    space = {
        "method": "mdd",
        "arms": [{"name": str(gamma), "set": {"gamma": gamma}} for gamma in range(1, 6)],
    }
    simulate(tmp_path, shapes, space, lambda run, _: 0.5 if run.settings["gamma"] == 5 else RAISES)
    record = Record(tmp_path)
    assert [record.is_done(run) for run in record.runs.values()] == [False] * 12 + [True] * 3
