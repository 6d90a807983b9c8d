"""No decision sees target labels, unless the user asks for the oracle."""

import random
import shutil

import numpy as np
import pytest
from pyarrow import parquet

from sweeps.record.store import Record
from tests.support.commands import TINY, uda_sweep
from tests.support.images import CLASSES


def relabelled(shapes, folder, place):
    shutil.copytree(shapes / "dark", folder / "dark")
    for image in sorted((shapes / "light").glob("*/*")):
        (folder / "light" / place(image)).mkdir(parents=True, exist_ok=True)
        shutil.copy(image, folder / "light" / place(image))
    return folder


def search(dataset, out, *words, page=False):
    flags = (
        "--dataset",
        dataset,
        "--tasks",
        "dark:light",
        "--samples",
        8,
        "--max-concurrent",
        1,
        "--out",
        out,
    )
    finished = uda_sweep("run", "--space", "emixnet_search", *flags, *TINY, *words, page=page)
    assert finished.status == 0, finished.output
    return Record(out), finished.output


def column(record, name):
    return parquet.read_table(record.folder / "results.parquet")[name].to_pylist()


@pytest.fixture(scope="module")
def shuffled(shapes, tmp_path_factory):
    draws = random.Random(0)
    return relabelled(shapes, tmp_path_factory.mktemp("shuffled"), lambda _: draws.choice(CLASSES))


def test_true_shuffled_and_absent_labels_give_the_same_predictions_and_decisions(tmp_path, shapes, shuffled):
    absent = relabelled(shapes, tmp_path / "absent", lambda _: "")
    true, *others = (search(data, tmp_path / f"out-{data.name}")[0] for data in (shapes, shuffled, absent))
    assert "pruned" in column(true, "status")
    for other in others:
        assert (other.candidates, other.outcome) == (true.candidates, true.outcome)
        for name in ("run_id", "status", "steps", "score", "selected"):
            assert column(other, name) == column(true, name)
        assert column(other, "target_accuracy") != column(true, "target_accuracy")
        for key, run in true.runs.items():
            ours, theirs = (each.array(each.runs[key], run.step, "target_logits") for each in (true, other))
            assert ours.shape == (36, 3)
            np.testing.assert_array_equal(ours, theirs)
    assert set(column(others[1], "target_accuracy")) == {None}


def test_the_oracle_follows_target_labels_and_is_marked_everywhere(tmp_path, shuffled):
    record, output = search(shuffled, tmp_path, "--set", "score=oracle", page=True)
    assert [100 * score for score in column(record, "score")] == pytest.approx(
        column(record, "target_accuracy")
    )
    assert all(column(record, "oracle"))
    assert all(parquet.read_table(tmp_path / "history.parquet")["oracle"].to_pylist())
    texts = [path.read_text() for path in (*tmp_path.glob("tables/*"), tmp_path / "report.html")]
    assert len(texts) == 4
    for text in (output, uda_sweep("status", tmp_path).output, *texts):
        assert "ORACLE: tuned on target labels" in text
