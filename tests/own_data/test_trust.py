"""What is said of an answer without labels; choosing again with a few; and measuring a model."""

import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pandas
import pytest
from pyarrow import parquet

from sweeps import InputError, Model
from sweeps.answers.pool import Pool
from sweeps.record.store import Record
from tests.support.commands import TINY, uda_sweep
from tests.support.shifts import CENTRES, blobs, write_shift
from uda_core.datasets.label_files import append_rows
from uda_core.selection import resemblance

ROWS, TRUTH = blobs([150, 40, 10, 0], seed=2, shift=1.5)
SPACE = """
combine: true
seeds: 1
steps: 60
evaluations: 1
method: source_only
arms:
  - {name: source-only}
  - {name: by domain, set: {column_scaling: domain}}
  - {name: ranks, set: {column_scaling: ranks}}
  - {name: shares, set: {column_scaling: domain, class_shares: estimated}}
"""


def succeed(*words, page=False):
    finished = uda_sweep(*words, page=page)
    assert finished.status == 0, finished.output
    return finished.output


def sweep(folder, labels, page=False):
    (folder / "space.yaml").write_text(SPACE)
    flags = (
        "--dataset",
        write_shift(folder / "data", ROWS, labels),
        "--tasks",
        "a:b",
        "--out",
        folder / "out",
    )
    return succeed("run", "--space", folder / "space.yaml", *flags, page=page)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trust")
    return folder, sweep(folder, None, page=True)


@pytest.fixture
def here(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished[0], tmp_path / "copy"))


def fill(path, most=None, labels=TRUTH):
    listed = pandas.read_csv(path, dtype={"label": object})
    listed.loc[: (most or len(listed)) - 1, "label"] = labels[listed["name"] - 1][:most]
    listed.to_csv(path, index=False)
    return listed["name"].to_numpy() - 1


def predicted(model="out/models/a-b"):
    return Model(model).predict_proba(ROWS).argmax(1)


def test_the_summary_and_the_page_say_what_is_known_without_labels(finished, here):
    succeed("export", "out")
    succeed("export", "out", "--run", "c000-t0-s0", "--out", "plain")
    shares, departure = (
        np.bincount(predicted(), minlength=4) / 200,
        (predicted() != predicted("plain")).mean(),
    )
    summary, page = finished[1], (finished[0] / "out/report.html").read_text()
    assert all(f"{number} {share:.0%} (25%)" in summary for number, share in enumerate(shares))
    assert f"{100 * shares[0]:.1f}</td>" in page and "Its accuracy is unknown" in page
    for text in (summary, page):
        assert f"differs from source-only on {departure:.0%}" in text
        assert "The leading runs disagree on" in text and "disputed" in text
    assert not re.search(r"(reaches|is) 0\.\d", page)


def test_a_class_that_is_never_predicted_is_named(tmp_path):
    flags = ("--dataset", write_shift(tmp_path / "data", blobs([30, 30, 30, 0], 3)[0], None), "--steps", 100)
    assert "Never predicted: '3'." in succeed(
        "train", "--method", "source_only", *flags, "--out", tmp_path / "out"
    )
    assert "nothing to choose" in uda_sweep("label", tmp_path / "out").output


def test_disputed_images_are_shown_from_the_record_alone(shapes, tmp_path):
    data = shutil.copytree(shapes, tmp_path / "data")
    flags = ("--dataset", data, "--tasks", "dark:light", "--seeds", 3, "--out", tmp_path / "out")
    succeed("train", "--method", "dan", *flags, *TINY)
    shutil.rmtree(data)
    succeed("report", tmp_path / "out", page=True)
    assert re.search(
        r'<img alt="\w+/\d_\d+.png" src="data:image/jpeg', (tmp_path / "out/report.html").read_text()
    )


def test_a_half_filled_file_chooses_again_and_the_model_says_so(here):
    before = Record(Path("out")).runs
    succeed("export", "out", "--out", "blind")
    succeed("label", "out", "--rows", 30)
    assert len(set(fill("out/to_label.csv", most=15))) == 30
    assert "chosen with 15 target labels" in succeed("select", "out", "--labels", "out/to_label.csv")
    assert "chosen with 15 target labels" in succeed("export", "out", "--labels", "out/to_label.csv")
    assert Model("out/models/a-b").card.origin.labels_used == 15
    assert "with 15 target labels" in Path("out/models/a-b/model.md").read_text()
    assert (predicted() == TRUTH).mean() >= (predicted("blind") == TRUTH).mean()
    assert Record(Path("out")).runs == before


def test_the_choice_follows_the_labels(here):
    succeed("export", "out", "--run", "c002-t0-s0", "--out", "ranks")
    succeed("export", "out")
    assert (predicted() == predicted("ranks")).mean() < 0.9
    succeed("label", "out")
    fill("out/to_label.csv", labels=predicted("ranks"))
    succeed("export", "out", "--labels", "out/to_label.csv")
    assert (predicted() == predicted("ranks")).mean() > 0.97


def test_asking_for_more_rows_keeps_the_labels_that_were_given(here):
    succeed("label", "out", "--rows", 5)
    fill("out/to_label.csv")
    filled = Path("out/to_label.csv").read_text()
    assert "3 new rows" in succeed("label", "out", "--rows", 8)
    assert Path("out/to_label.csv").read_text().startswith(filled)


def test_the_targets_own_labels_change_neither_the_list_nor_the_model(here, tmp_path):
    sweep(tmp_path, TRUTH)
    for out in (Path("out"), tmp_path / "out"):
        succeed("label", out)
        succeed("export", out)
    assert Path("out/to_label.csv").read_text() == (tmp_path / "out/to_label.csv").read_text()
    blind, seeing = Model("out/models/a-b"), Model(tmp_path / "out/models/a-b")
    assert blind.predict(ROWS) == seeing.predict(ROWS)
    accuracy = (predicted() == TRUTH).mean()
    assert f"Accuracy {accuracy:.1%}" in (tmp_path / "out/models/a-b/model.md").read_text()


def test_evaluate_keeps_picked_rows_apart_even_for_a_model_that_is_older_than_the_list(here):
    succeed("export", "out")
    succeed("label", "out")
    succeed("label", "out", "--random", "--rows", 60)
    picked, sample = fill("out/to_label.csv"), fill("out/to_check.csv")
    words = ("evaluate", "out/models/a-b", "data/b.parquet", "--labels")
    refused = uda_sweep(*words, "out/to_label.csv")
    assert refused.status == 2 and "cannot be told from the labels of 30 of 200 rows" in refused.output
    is_right = predicted() == TRUTH
    assert f"Accuracy {is_right[sample].mean():.1%} (95% interval" in succeed(*words, "out/to_check.csv")
    both = [TRUTH[row] if row in (*picked, *sample) else None for row in range(200)]
    found = Model("out/models/a-b").evaluate(ROWS, both)
    assert 30 <= found.apart < 40 and found.accuracy.low < is_right.mean() < found.accuracy.high


def test_rows_that_chose_a_model_cannot_measure_it(here):
    succeed("label", "out", "--random")
    fill("out/to_check.csv")
    succeed("export", "out", "--labels", "out/to_check.csv")
    assert Model("out/models/a-b").evaluate("data/b.parquet", "out/to_check.csv").accuracy is None


def test_evaluate_gives_each_class_and_the_confusions(here):
    succeed("export", "out")
    labels = np.where(np.arange(200) < 5, "other", TRUTH.astype(str))
    write_shift(Path("labelled"), ROWS, labels)
    output = succeed("evaluate", "out/models/a-b", "labelled/b.parquet", "--out", "matrix.csv")
    guesses = predicted().astype(str)
    assert f"Accuracy {(guesses == labels).mean():.1%}" in output
    assert re.search(
        rf"^0 +{(labels == '0').sum()} +{(guesses[labels == '0'] == '0').mean():.0%}", output, re.M
    )
    header, *rows = csv.reader(Path("matrix.csv").read_text().splitlines())
    assert [int(count) for count in rows[1][1:]] == [
        ((labels == "1") & (guesses == name)).sum() for name in header[1:]
    ]
    with pytest.raises(InputError, match="no labels"):
        Model("out/models/a-b").evaluate("data/b.parquet")


def test_evaluate_reads_class_folders(shapes, tmp_path):
    succeed(
        "train", "--method", "dan", "--dataset", shapes, "--tasks", "dark:light", *TINY, "--out", tmp_path
    )
    succeed("export", tmp_path)
    (accuracy,) = parquet.read_table(tmp_path / "results.parquet")["target_accuracy"].to_pylist()
    assert f"Accuracy {accuracy:.1f}%" in succeed(
        "evaluate", tmp_path / "models/dark-light", shapes / "light"
    )


def test_a_partly_labelled_target_shows_its_count_everywhere(tmp_path):
    summary = sweep(
        tmp_path, [int(label) if row < 30 else None for row, label in enumerate(TRUTH)], page=True
    )
    files = [*(tmp_path / "out/tables").iterdir(), tmp_path / "out/report.html"]
    for text in (summary, succeed("select", tmp_path / "out"), *(path.read_text() for path in files)):
        assert "30 of 200 rows" in text
    assert set(parquet.read_table(tmp_path / "out/results.parquet")["labelled_rows"].to_pylist()) == {30}


def test_a_wrong_model_is_not_sure(tmp_path):
    noise = np.random.default_rng(0).normal(0, 4, (200, 12)).astype(np.float32)
    flags = (
        "--dataset",
        write_shift(tmp_path / "data", noise, None),
        "--steps",
        300,
        "--out",
        tmp_path / "out",
    )
    succeed("train", "--method", "minent", *flags)
    succeed("export", tmp_path / "out", "--out", tmp_path / "model")
    model = Model(tmp_path / "model")
    calibrated, model.card.temperature = model.predict_proba(noise), 1
    raw = model.predict_proba(noise)
    assert calibrated.max(1).mean() < 0.8 < 0.9 < raw.max(1).mean()
    assert (calibrated.argmax(1) == raw.argmax(1)).all()


def test_rows_of_an_unseen_class_are_marked(tmp_path):
    known = blobs([40] * 4, seed=2)[0]
    elsewhere = CENTRES.mean(0) + 7 * np.linalg.svd(CENTRES)[2][-1]
    strange = np.random.default_rng(0).normal(elsewhere, 0.5, (20, 12)).astype(np.float32)
    flags = ("--dataset", write_shift(tmp_path / "data", np.r_[known, strange], None), "--steps", 50)
    succeed("train", "--method", "source_only", *flags, "--out", tmp_path / "out")
    succeed("export", tmp_path / "out", "--out", tmp_path / "model")
    found = Model(tmp_path / "model").predict(tmp_path / "data/b.parquet").to_pandas()
    assert found["unfamiliar"][160:].mean() > 0.4 > 0.05 > found["unfamiliar"][:160].mean()
    assert found["resemblance"][160:].max() < found["resemblance"][:160].quantile(0.25)

    pool = Pool(Record(tmp_path / "out"), 0)
    spaces = pool.spaces(pool.runs)
    replayed = resemblance.by_features(spaces, [*map(resemblance.prototypes, spaces)])
    in_order = found.set_index("name")["resemblance"][pool.names]
    np.testing.assert_allclose(in_order, replayed / resemblance.typical(replayed), atol=5e-3)


def test_copies_of_a_row_do_not_bias_the_measurement(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, truth = np.r_[ROWS, np.tile(CENTRES[:2].mean(0), (150, 1))], np.r_[TRUTH, [3] * 150]
    Path("space.yaml").write_text(SPACE)
    succeed(
        "run", "--space", "space.yaml", "--dataset", write_shift(Path("data"), rows, None), "--out", "out"
    )
    succeed("label", "out")
    append_rows(Path("out/to_label.csv"), ["201"])
    assert (fill("out/to_label.csv", labels=truth) >= 200).sum() <= 2
    succeed("export", "out", "--labels", "out/to_label.csv")
    succeed("label", "out", "--random", "--rows", 120)
    fill("out/to_check.csv", labels=truth)
    model = Model("out/models/a-b")
    found = model.evaluate("data/b.parquet", "out/to_check.csv")
    assert found.apart < 25
    assert found.accuracy.low < (model.predict_proba(rows).argmax(1) == truth).mean() < found.accuracy.high


def test_labels_are_neither_overwritten_nor_taken_from_predictions(here):
    succeed("export", "out")
    succeed("label", "out", "--random")
    sample, filled = (
        fill("out/to_check.csv", labels=np.array(["other", "0", "1"] * 70)),
        Path("out/to_check.csv").read_text(),
    )
    model = ("out/models/a-b", "data/b.parquet")
    for command in ("predict", "evaluate"):
        assert "would overwrite the labels" in uda_sweep(command, *model, "--out", "out/to_check.csv").output
    assert Path("out/to_check.csv").read_text() == filled
    succeed("predict", *model, "--out", "predictions.csv")
    assert "holds predictions" in uda_sweep("evaluate", *model, "--labels", "predictions.csv").output

    accuracy = f"Accuracy {(predicted()[sample] == sample % 3 - 1).mean():.1%}"
    assert accuracy in succeed("evaluate", *model, "--labels", "out/to_check.csv")
    assert f"On b.parquet: {accuracy}" in Path("out/models/a-b/model.md").read_text()


def test_rows_far_out_of_range_are_marked(here):
    succeed("export", "out")
    assert all(Model("out/models/a-b").predict(100 * ROWS)["unfamiliar"].to_pylist())
