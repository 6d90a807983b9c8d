import os
import subprocess
import sys

from tests.support.commands import uda_sweep
from tests.tracking.reading import assert_mirrors, offline_runs, table


def files(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("wandb/**/*") if path.is_file()}


def test_files_mirror_a_search_as_it_is_extended(search_command, tmp_path):
    out = tmp_path / "out"
    finished = uda_sweep(*search_command, "--samples", 4, "--out", out, "--wandb", "lab")
    assert finished.status == 0
    assert str(out / "wandb" / "lab") in finished.output
    assert "behind" not in finished.output
    assert {row["status"] for row in table(out, "results")} == {"done", "pruned"}
    assert_mirrors(offline_runs(out), out)

    assert uda_sweep(*search_command, "--samples", 6, "--out", out, "--wandb", "lab").status == 0
    assert_mirrors(offline_runs(out), out)


def test_publishing_again_writes_only_what_is_missing(search):
    assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    # As a kill between a run's two files leaves it.
    unconfirmed = next(search.glob("wandb/lab/*/revision"))
    unconfirmed.unlink()
    before = files(search)

    assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    assert {path.parent for path, _ in files(search).items() - before.items()} == {unconfirmed.parent}
    assert_mirrors(offline_runs(search), search)


def test_offline_files_do_not_count_as_sent(search, service, monkeypatch):
    with monkeypatch.context() as offline:
        offline.setenv("WANDB_MODE", "offline")
        assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    assert not service.requests

    assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    assert_mirrors(service.runs("lab"), search)


def test_publishing_after_wandb_sync_adds_only_the_dashboard(search, service, monkeypatch, tmp_path):
    with monkeypatch.context() as offline:
        offline.setenv("WANDB_MODE", "offline")
        assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    subprocess.run(
        [sys.executable, "-m", "wandb", "sync", "--yes", search / "wandb" / "lab"],
        env=os.environ | {"WANDB_CACHE_DIR": str(tmp_path)},
        cwd=tmp_path,
        check=True,
        timeout=60,
    )
    assert_mirrors(service.runs("lab"), search)

    service.requests.clear()
    assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    assert not service.received("UpsertBucket")
    assert len(service.views) == 1
