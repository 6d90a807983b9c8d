import json
import shutil

import pytest
from pyarrow import parquet

from tests.support.commands import TINY, uda_sweep
from uda_core.selection.scores import SCORES


@pytest.fixture(scope="module")
def sweep(shapes, tmp_path_factory):
    out = tmp_path_factory.mktemp("select")
    flags = ("--dataset", shapes, "--samples", 4, "--set", "rungs=", "--out", out)
    assert uda_sweep("run", "--space", "emixnet_search", *flags, *TINY).status == 0
    return out


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", SCORES)
def test_it_names_each_tasks_best_run_and_its_regret_and_changes_nothing(sweep, name):
    before, output = files(sweep), uda_sweep("select", sweep, "--score", name).output
    assert files(sweep) == before
    last = [row for row in parquet.read_table(sweep / "history.parquet").to_pylist() if row["step"] == 8]
    for task in ("dark->light", "light->dark"):
        rows = [row for row in last if row["task"] == task]
        best = max(rows, key=lambda row: row[f"scores.{name}"])
        regret = max(row["target_accuracy"] for row in rows) - best["target_accuracy"]
        assert f"{best['target_accuracy']:.1f}% {regret:.1f} {best['run_id']}" in " ".join(output.split())


def test_the_sweeps_own_score_picks_its_winner(sweep):
    (winner,) = json.loads((sweep / "outcome.json").read_text())["winners"].values()
    line = (
        uda_sweep("select", sweep, "--score", "cluster_fit").output.partition("all tasks")[2].splitlines()[2]
    )
    assert line.split()[5] == str(winner)


def test_a_score_that_was_not_recorded_comes_from_the_stored_logits(sweep, tmp_path):
    copy = shutil.copytree(sweep, tmp_path / "copy")
    for path in copy.glob("runs/*/run.json"):
        run = json.loads(path.read_text())
        for evaluation in run["evaluations"]:
            evaluation["scores"] = {}
        path.write_text(json.dumps(run))
    assert uda_sweep("select", copy).output == uda_sweep("select", sweep).output

    for path in copy.glob("data/*.geometry.*"):
        path.unlink()
    assert "lacks what a new score needs" in uda_sweep("select", copy).output


def test_target_labels_are_not_a_score(sweep):
    finished = uda_sweep("select", sweep, "--score", "oracle")
    assert finished.status == 2
    assert "unknown label-free score 'oracle'" in finished.output
