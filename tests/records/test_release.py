"""What the last release stored opens, reports, exports, predicts and resumes as it did there.

The release's own code makes the records and models, as they hold weights. It comes from git's history.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pyarrow import parquet

from sweeps import Model, open_sweep
from sweeps.record.store import Record
from tests.support.commands import outcomes, uda_sweep
from uda_core.methods.registry import METHODS
from uda_core.training.process import configure_process

RELEASE = "e36686d"
HERE = Path(__file__).parent
RECORDS = ("search", "grid", "tuned", "addons", "own", "digits", "frozen", "fine-tuned")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=HERE.parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs a clone whose history has {RELEASE}")
    code, folder = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("stored")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=code, check=True)
    environment = os.environ | {"PYTHONPATH": str(code), "UDA_CACHE_DIR": str(code / "cache")}
    command = [sys.executable, "-P", HERE / "made_by_release.py", code]
    subprocess.run(command, cwd=folder, env=environment, check=True)
    return folder


@pytest.fixture
def made(stored, tmp_path, monkeypatch):
    """What the release did and printed. The working folder is a copy of all that it left."""
    # As the release ran. The last digit of a convolution depends on the threads.
    configure_process(threads=1)
    # Other tests have prepared the same pictures, on more threads.
    monkeypatch.setenv("UDA_CACHE_DIR", str(stored.with_name("cache-on-one-thread")))
    # Files are replaced and never changed in place, so links keep the originals safe.
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy", copy_function=os.link))
    return json.loads(Path("made.json").read_text())


def succeed(command):
    finished = uda_sweep(*command.split())
    assert finished.status == 0, finished.output
    return finished.output


def assert_reports_as_it_did(folder, stored):
    for derived in (*folder.glob("*.parquet"), *folder.glob("tables/*")):
        derived.unlink()
    succeed(f"report {folder}")
    for name in ("results", "history"):
        then = parquet.read_table(stored / folder / f"{name}.parquet")
        for now in (parquet.read_table(folder / f"{name}.parquet"), getattr(open_sweep(folder), name)):
            assert now.select(then.column_names).to_pylist() == then.to_pylist()
    for name in ("tables/arms.csv", "sweep.json"):
        assert (folder / name).read_bytes() == (stored / folder / name).read_bytes()
    # Captions and styles may change, but no row or figure may.
    for name, content in (("arms.md", r"(?m)^\|.*"), ("arms.tex", r"\d+\.\d+(?=.*\\\\\n)")):
        now, then = (
            re.findall(content, (each / "tables" / name).read_text()) for each in (folder, stored / folder)
        )
        assert now == then
        assert then or not Record(folder).outcome


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_reports_as_it_did(made, stored, name):
    assert_reports_as_it_did(Path("records", name), stored)
    for verb, printed in made["printed"][name].items():
        then, now = printed.splitlines(), succeed(f"{verb} records/{name}").splitlines()
        # More may be said, at the end of a line or after the last.
        assert [line[: len(old)] for old, line in zip(then, now, strict=False)] == then


@pytest.mark.parametrize("name", RECORDS)
def test_a_finished_record_takes_its_own_command_and_trains_nothing(made, name):
    before = Record(Path("records", name))
    succeed(f"{made['commands'][name]} --out {before.folder} --accept-code-change")
    after = Record(before.folder)
    assert (after.runs, after.outcome, after.plan.score) == (before.runs, before.outcome, "geometry")
    for then, now in zip(before.candidates, after.candidates, strict=True):
        assert then.setup.settings.items() <= now.setup.settings.items()


@pytest.mark.parametrize("name", [*RECORDS, "search-ensemble", "own-ensemble", "frozen-ensemble", *METHODS])
def test_a_model_predicts_as_it_did_and_so_does_a_new_export_of_its_record(made, name):
    model, expected = made["models"][name], parquet.read_table(f"models/{name}.parquet")
    succeed(f"{model['export']} --out again")
    old, new = (Model(folder, "cpu", trust_code=True) for folder in (f"models/{name}", "again"))
    assert [each.origin for each in old.card.members] == [each.origin for each in new.card.members]
    # Only a new export is calibrated.
    new.card.temperature = 1
    for found in (old.predict(model["inputs"]), new.predict(model["inputs"])):
        assert found.select(["name", "label"]) == expected.select(["name", "label"])
        assert found["confidence"].to_pylist() == pytest.approx(expected["confidence"].to_pylist(), abs=1e-6)


@pytest.mark.parametrize("name", ["search", "addons", "fine-tuned"])
def test_an_unfinished_record_goes_on_to_the_end_that_it_would_have_had(made, stored, name):
    folder, command = Path(made["stopped"][name]), made["commands"][name]
    assert_reports_as_it_did(folder, stored)
    started = {key: run.commits for key, run in Record(folder).runs.items()}
    assert not all(map(Record(folder).is_done, Record(folder).runs.values()))
    assert "--accept-code-change" in uda_sweep(*command.split()).output

    assert "starts again" not in succeed(f"{command} --accept-code-change")
    newer_scores = {"class_fit", "cluster_fit"}
    assert outcomes(folder, newer_scores) == outcomes(Path("records", name))
    runs = Record(folder).runs
    assert all(runs[key].commits[: len(commits)] == commits for key, commits in started.items())
    assert "Resuming" in succeed(command)


@pytest.mark.parametrize("option", ["score=class_fit", "reduction=3"])
def test_an_old_default_never_replaces_what_the_user_asks_for(made, option):
    command = f"{made['commands']['search']} --out records/search --accept-code-change --set {option}"
    assert "holds a different sweep" in uda_sweep(*command.split()).output
