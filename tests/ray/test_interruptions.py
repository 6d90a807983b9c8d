"""The real command, stopped as users and machines stop it."""

import os
import pty
import random
import signal
import subprocess
import time

import pytest

from sweeps.record.store import Record
from tests.support.commands import TINY, outcomes, uda_sweep
from tests.support.processes import RUN, started, survivors


def grid(shapes, seeds=3, *, on_ray=True):
    """So short a sweep starts Ray only if it is told how many runs to have at once."""
    flags = ["--space", "dada_table5", "--dataset", shapes, *TINY, "--steps", 20, "--seeds", seeds]
    return [*flags, *(["--max-concurrent", 2] if on_ray else []), "--out"]


def stop(driver, number):
    """Returns the exit status, once nothing that the sweep started is left."""
    descendants = driver.descendants()
    # A terminal sends Ctrl-C to the whole group.
    (os.killpg if number == signal.SIGINT else os.kill)(driver.process.pid, number)
    status = driver.finish()
    assert not survivors(descendants)
    return status


def on_a_terminal(*flags):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([*RUN, *map(str, flags)], stdout=theirs, stderr=theirs, env=environment) as driver:
        os.close(theirs)
        shown = b""
        try:
            while piece := os.read(ours, 65536):
                shown += piece
        except OSError:  # How Linux says that the other end has closed.
            os.close(ours)
    return driver.returncode, shown.decode()


def still_holds(folder, kept):
    runs = Record(folder).runs if (folder / "sweep.json").exists() else {}
    assert {key: runs[key] for key in kept} == kept
    assert all(len(run.commits) == 1 for run in runs.values())
    return runs


def test_a_sweep_that_is_killed_and_interrupted_ends_as_an_unbroken_one(tmp_path, shapes):
    broken, kept = tmp_path / "broken", {}
    for number, expected in ((signal.SIGKILL, -9), (signal.SIGINT, 130)):
        with started(*grid(shapes), broken) as driver:
            driver.read_until(": step", times=3)
            assert stop(driver, number) == expected, driver.output
        before, kept = len(kept), still_holds(broken, kept)
        assert before + 3 <= len(kept) < 30
    *progress, hint, command = driver.output.split(" of disk.\n")[1].splitlines()
    assert all(line.startswith("[") for line in progress), "Ray is silent"
    assert hint.endswith("to resume:")
    assert command.startswith("  uda-sweep run --space dada_table5")

    status, shown = on_a_terminal(*grid(shapes, on_ray=False), broken)
    assert status == 0, shown
    assert "left" in shown
    assert ": step" not in shown
    still_holds(broken, kept)
    assert uda_sweep("run", *grid(shapes), tmp_path / "whole").status == 0
    assert outcomes(broken) == outcomes(tmp_path / "whole")


@pytest.mark.slow
def test_twenty_kills_at_random_moments_and_a_sigterm(tmp_path, shapes):
    flags, broken, kept = grid(shapes, seeds=16), tmp_path / "broken", {}
    draws = random.Random(0)
    for attempt in range(20):
        with started(*flags, broken) as driver:
            # Every fourth kill falls while the record is opened or Ray starts.
            driver.read_until(": step" if attempt % 4 else "record")
            time.sleep(draws.uniform(0, 0.6 if attempt % 4 else 6))
            assert stop(driver, signal.SIGKILL) == -9, driver.output
        kept = still_holds(broken, kept)
    with started(*flags, broken) as driver:
        driver.read_until(": step")
        assert stop(driver, signal.SIGTERM) == 143
        assert "to resume" in driver.output
    with started(*flags, broken) as driver:
        assert driver.finish() == 0, driver.output
    still_holds(broken, kept)
    assert uda_sweep("run", *flags, tmp_path / "whole").status == 0
    assert outcomes(broken) == outcomes(tmp_path / "whole")


@pytest.mark.slow
def test_a_killed_search_remembers_its_rungs_and_keeps_a_second_sweep_out(tmp_path, shapes):
    flags = ["--space", "dada_search", "--dataset", shapes, *TINY, "--steps", 80, "--samples", 12]
    flags += ["--max-concurrent", 1, "--out"]
    for _ in range(3):
        with started(*flags, tmp_path / "broken") as driver:
            driver.read_until(": step", times=5)
            assert "another sweep is running" in uda_sweep("run", *flags, tmp_path / "broken").output
            assert stop(driver, signal.SIGKILL) == -9
    with started(*flags, tmp_path / "broken") as driver:
        assert driver.finish() == 0, driver.output
    assert uda_sweep("run", *flags, tmp_path / "whole").status == 0
    assert Record(tmp_path / "broken").candidates == Record(tmp_path / "whole").candidates
    assert outcomes(tmp_path / "broken") == outcomes(tmp_path / "whole")
