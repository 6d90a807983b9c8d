"""Nothing stale or damaged is used, and a method that exits, hangs or leaks is named."""

import errno
import os
import pty
import subprocess
import sys

import pytest

from sweeps.record.store import Record
from tests.support.commands import outcomes, uda_sweep
from tests.support.images import write_domains
from tests.support.runs import prepared_task
from tests.support.simulation import simulated
from tests.support.tables import LABELS, named_columns, write_table
from uda_core import cache
from uda_core.datasets.dataset import Dataset
from uda_core.datasets.tables import files
from uda_core.errors import InputError

METHOD = """
import sys, time
from uda_core.methods.dan import DAN
HELD = []
class Odd(DAN):
    def objective(self, batch):
        {}
        return super().objective(batch)
"""


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UDA_CACHE_DIR", str(tmp_path / "cache"))
    for name in "ab":
        write_table(tmp_path / f"data/{name}.csv", named_columns(name))

    def run(*words, method="dan", out="out"):
        flags = ("--dataset", "data", "--tasks", "a:b", "--steps", 4, "--out", out)
        return uda_sweep("train", "--method", method, *flags, *words)

    return run


def zero_the_middle(path):
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(before.st_size // 3)
        file.write(bytes(before.st_size // 3))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("always_checked", [0, 1 << 30], ids=["large", "small"])
def test_damaged_cache_files_are_made_again(train, tmp_path, monkeypatch, always_checked):
    monkeypatch.setattr(cache, "_ALWAYS_CHECKED_BYTES", always_checked)
    train()
    for path in tmp_path.glob("cache/*/[!.]*"):
        zero_the_middle(path)
    assert "is damaged, so it is made again" in train(out="again").output
    assert outcomes(tmp_path / "again") == outcomes(tmp_path / "out")


def test_a_large_file_that_nothing_has_touched_is_not_read(train, monkeypatch):
    monkeypatch.setattr(cache, "_ALWAYS_CHECKED_BYTES", 0)
    train()
    monkeypatch.setattr(cache, "_checksum", lambda *_: pytest.fail("a file was read"))
    assert train(out="again").status == 0


def test_a_table_replaced_after_it_was_read_is_not_cached_as_the_new_one(train, tmp_path):
    dataset = Dataset("data")
    dataset._readers["a"]()
    write_table(tmp_path / "data/a.csv", named_columns("a", LABELS + 5))
    assert dataset.tasks("a:b")[0].source.classes == ["0", "1", "2"]
    assert Dataset("data").tasks("a:b")[0].source.classes == ["5", "6", "7"]


def test_a_table_replaced_while_it_is_read_is_refused(train, monkeypatch):
    read = files._text
    monkeypatch.setattr(files, "_text", lambda path: (read(path), path.write_text("x,label"))[0])
    with pytest.raises(InputError, match="changed while it was being read"):
        Dataset("data").tasks()


def test_an_image_replaced_before_it_is_decoded_is_not_cached_under_its_old_hash(train, tmp_path):
    (task,) = Dataset(str(write_domains(tmp_path / "images", ["s", "t"], per_class=2))).tasks("s:t")
    first, second, *_ = tmp_path.glob("images/t/*/*")
    first.write_bytes(second.read_bytes())
    with pytest.raises(InputError, match="t changed while it was being read"):
        prepared_task(task, name="lenet")


@pytest.mark.parametrize("damage", [zero_the_middle, os.remove])
def test_a_finished_run_whose_weights_are_lost_is_redone(train, tmp_path, damage):
    train()
    before = outcomes(tmp_path / "out")
    damage(*tmp_path.glob("out/runs/*/checkpoint-*"))
    assert uda_sweep("export", "out").status == 2
    assert "starts again" in train().output
    assert (uda_sweep("export", "out").status, outcomes(tmp_path / "out")) == (0, before)


def test_a_missing_candidate_is_named(train, tmp_path):
    train()
    (tmp_path / "out/candidates/000.json").unlink()
    for refused in (uda_sweep("status", "out"), train()):
        assert (refused.status, "000.json is missing" in refused.output) == (2, True)


def test_a_method_that_exits_has_failed(train, tmp_path):
    (tmp_path / "odd.py").write_text(METHOD.format("sys.exit()"))
    checked, trained = uda_sweep("check", "odd.py"), train(method="odd.py")
    assert (checked.status, trained.status) == (1, 1)
    assert "line 7: SystemExit" in checked.output
    assert "called sys.exit()" in Record(tmp_path / "out").failed_runs()[0].cause


def test_a_silent_run_is_remarked_on(train, tmp_path, monkeypatch):
    assert "has not reported" not in train(out="usual").output
    monkeypatch.setattr("sweeps.execution.health.SILENT_SECONDS", 0.1)
    (tmp_path / "odd.py").write_text(METHOD.format("time.sleep(0.1)"))
    assert "run c000-t0-s0 has not reported" in train(method="odd.py").output


def test_a_leak_is_remarked_on(train, tmp_path, monkeypatch):
    monkeypatch.setattr("sweeps.execution.health.LEAKED_BYTES", 64 << 20)
    assert "memory grows" not in train("--seeds", 3, out="usual").output
    # A mapping is new memory, however much an earlier test has left to be reused.
    keeps = (
        "import mmap; HELD.append(mmap.mmap(-1, 16 << 20, mmap.MAP_PRIVATE)); HELD[-1].write(bytes(16 << 20))"
    )
    (tmp_path / "odd.py").write_text(METHOD.format(keeps))
    assert "memory grows by" in train("--seeds", 3, method="odd.py").output


def test_status_says_whether_the_sweep_is_running(tmp_path, shapes):
    with simulated(tmp_path, shapes, {"method": "dan", "seeds": 2}) as simulation:
        simulation.run(most_commits=1)
        assert (
            "It is running, and about 50% done. Its last result came" in uda_sweep("status", tmp_path).output
        )
    assert "It is not running" in uda_sweep("status", tmp_path).output


def test_a_file_system_without_locks_is_named(train, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", no_locks)
    finished = train()
    assert finished.status == 2 and "has no locks" in finished.output


def test_a_sweep_goes_on_when_its_terminal_is_closed(train, tmp_path):
    ours, theirs = pty.openpty()
    words = [
        "train",
        "--method",
        "dan",
        "--dataset",
        "data",
        "--tasks",
        "a:b",
        "--steps",
        "4",
        "--out",
        "out",
    ]
    command = [sys.executable, "-c", "from sweeps.cli.app import main; main()", *words]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, start_new_session=True) as process:
        os.close(theirs)
        assert os.read(ours, 1)
        os.close(ours)
    assert process.returncode == 0 and (tmp_path / "out/report.html").exists()
