"""`--space auto`, and the settings that it varies, from the command line to an exported model."""

import shutil

import numpy as np
import pytest
from pyarrow import parquet

from sweeps import Model
from sweeps.record.store import Record
from sweeps.reports.results import Results
from tests.support.commands import uda_sweep
from tests.support.shifts import CENTRES, blobs, write_shift
from uda_core.inputs.table import TableInput

TARGET, LABELS = blobs([60, 60, 0, 0], seed=2, shift=0.5)
SMALL_IMAGES = ("--steps", 4, "--set", "pretrained=false", "--set", "image_size=32", "--tasks", "dark:light")


def succeed(*words, page=False):
    finished = uda_sweep(*words, page=page)
    assert finished.status == 0, finished.output
    return finished.output


def auto(dataset, out, page=False):
    flags = ("--dataset", dataset, "--tasks", "a:b", "--steps", 40, "--out", out)
    return succeed("run", "--space", "auto", *flags, page=page)


def rows_of(out):
    return {row["arm"]: row for row in parquet.read_table(out / "results.parquet").to_pylist()}


def accuracy(folder, *words, method="emixnet"):
    out = folder.with_name(f"{folder.name}-{len(words)}")
    flags = ("--dataset", folder, "--tasks", "a:b", "--steps", 150, "--out", out)
    return succeed("train", "--method", method, *flags, *words), rows_of(out)[method]["target_accuracy"]


def assert_exports_its_answer(out, inputs, *flags):
    succeed("export", out, "--out", out / "model", *flags)
    record, model = Record(out), Model(out / "model")
    (run,) = [run for key, run in record.runs.items() if str(key) == model.card.origin.run]
    rows = parquet.read_table(out / f"data/{record.plan.tasks[0].target_data}.parquet")["name"].to_pylist()
    logits = record.array(run, run.step, "target_logits") / model.card.temperature
    confidences = np.exp(logits).max(1) / np.exp(logits).sum(1)
    predicted = {row["name"]: row for row in model.predict(inputs).to_pylist()}
    assert [predicted[name]["label"] for name in rows] == [model.card.classes[at] for at in logits.argmax(1)]
    np.testing.assert_allclose([predicted[name]["confidence"] for name in rows], confidences, atol=1e-3)
    return model


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("auto")
    return folder, auto(write_shift(folder / "data", TARGET, LABELS), folder / "out", page=True)


def test_the_answer_is_shown_everywhere_and_forces_no_absent_class(finished):
    folder, output = finished
    rows = rows_of(folder / "out")
    answer = rows.pop("combined")
    assert (answer["selected"], answer["status"], answer["weight"]) == (True, "done", None)
    assert answer["target_accuracy"] > 97 > rows["MCC on ranks"]["target_accuracy"]
    assert sum(row["weight"] for row in rows.values()) == pytest.approx(1)
    assert not any(row["selected"] for row in rows.values())
    page = (folder / "out/report.html").read_text()
    assert "The combined answer reaches" in page
    assert "| combined" in (folder / "out/tables/arms.md").read_text()
    assert "rare or absent in the target: '2', '3'" in output
    assert "rare or absent" in page


def test_export_gives_the_answer_as_one_model_and_any_arm_on_request(finished, tmp_path):
    out = shutil.copytree(finished[0] / "out", tmp_path / "out")
    rows, table = rows_of(out), finished[0] / "data/b.parquet"
    model = assert_exports_its_answer(out, table)
    assert model.card.origin.run == rows["combined"]["run_id"]
    assert len(model.members) == sum(bool(row["weight"]) for row in rows.values()) > 1
    for arm in ("source-only", "linear unscaled + shares", "linear by domain", "MCC on ranks + shares"):
        assert len(assert_exports_its_answer(out, table, "--run", rows[arm]["run_id"]).members) == 1


def test_a_model_scales_one_row_by_the_statistics_of_the_whole_target(finished, tmp_path):
    out, table = finished[0] / "out", finished[0] / "data/b.parquet"
    succeed("export", out, "--run", rows_of(out)["linear by domain"]["run_id"], "--out", tmp_path / "model")
    parquet.write_table(parquet.read_table(table)[:1], tmp_path / "one.parquet")
    whole, one = (
        Model(tmp_path / "model").predict(each).to_pylist()[0] for each in (table, tmp_path / "one.parquet")
    )
    assert one == pytest.approx(whole)


def test_running_it_again_changes_nothing(finished, tmp_path):
    out = shutil.copytree(finished[0] / "out", tmp_path / "out")
    auto(finished[0] / "data", out)
    assert Record(out).runs == Record(finished[0] / "out").runs
    assert "class_fit *" in succeed("select", out)


@pytest.mark.parametrize(
    "labels", [np.random.default_rng(0).integers(4, size=120), None], ids=["false", "none"]
)
def test_target_labels_change_no_weight_and_no_prediction(finished, tmp_path, labels):
    auto(write_shift(tmp_path / "data", TARGET, labels), tmp_path / "out")
    true, other = Record(finished[0] / "out"), Record(tmp_path / "out")
    assert (
        rows_of(true.folder)["combined"]["target_accuracy"]
        != rows_of(other.folder)["combined"]["target_accuracy"]
    )
    for key, run in true.runs.items():
        assert other.runs[key].members == run.members
        np.testing.assert_array_equal(*(each.array(run, 40, "target_logits") for each in (true, other)))


def test_a_tiny_target_is_called_thin_evidence(finished, tmp_path):
    output = auto(write_shift(tmp_path / "data", TARGET[:20], None), tmp_path / "out")
    assert "The evidence is thin: the target has 20 rows" in output
    assert "is thin" not in finished[1]


def test_an_arm_that_diverges_is_left_out_of_the_answer(finished, tmp_path):
    arms = "[{name: calm}, {name: wild, set: {lr: 1e30}}]"
    (tmp_path / "space.yaml").write_text(f"method: mcc\ncombine: true\nsteps: 30\nseeds: 2\narms: {arms}")
    flags = ("--dataset", finished[0] / "data", "--tasks", "a:b", "--out", tmp_path / "out")
    succeed("run", "--space", tmp_path / "space.yaml", *flags)
    runs = Results(Record(tmp_path / "out")).all_runs()
    assert [run.status for run in runs] == ["done"] * 2 + ["diverged"] * 2 + ["done"] * 2
    assert [run.run.members for run in runs[4:]] == [{0: 1}] * 2


def test_images_get_every_backbone_and_one_model_holds_them_all(shapes, tmp_path):
    (tmp_path / "space.yaml").write_text(
        "method: mcc\ncombine: true\nfrozen: true\nseeds: 1\nbackbones: [test_resnet, test_vit]"
    )
    run = ("run", "--space", tmp_path / "space.yaml", "--dataset", shapes, *SMALL_IMAGES)
    with pytest.MonkeyPatch.context() as patch:
        # Equal merits, so that both runs are kept.
        patch.setattr("sweeps.execution.combining.merits", lambda *_: np.zeros(2))
        succeed(*run, "--out", tmp_path / "both")
    assert list(rows_of(tmp_path / "both")) == ["mcc", "mcc (test_vit)", "combined"]
    assert len(assert_exports_its_answer(tmp_path / "both", shapes / "light").card.inputs) == 2
    succeed(*run, "--backbone", "test_vit", "--out", tmp_path / "one")
    assert [spec.backbone.name for spec in Record(tmp_path / "one").plan.inputs] == ["test_vit"]


@pytest.mark.parametrize("are_right", [True, False])
def test_the_classes_names_are_used_only_if_they_suit_the_source(are_right, tmp_path, monkeypatch):
    # A stand-in for a text tower, which would have to be downloaded.
    directions = CENTRES / np.linalg.norm(CENTRES, axis=1, keepdims=True)
    monkeypatch.setenv("UDA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(TableInput, "knows_words", True)
    monkeypatch.setattr(
        TableInput, "name_directions", lambda *_: directions if are_right else directions[::-1]
    )
    folder = write_shift(tmp_path / "data", TARGET, LABELS)
    accuracy(folder, "--set", "class_names_weight=1", method="source_only")
    (run,) = Record(tmp_path / "data-2").runs.values()
    assert ("class_names_loss" in run.evaluations[-1].terms) == are_right
    assert rows_of(tmp_path / "data-2")["source_only"]["target_accuracy"] > 95


def test_estimated_shares_keep_a_method_from_forcing_absent_classes(tmp_path):
    folder, by_domain = write_shift(tmp_path / "data", TARGET, LABELS), ("--set", "column_scaling=domain")
    _, forced = accuracy(folder, *by_domain, method="mcc")
    _, corrected = accuracy(folder, *by_domain, "--set", "class_shares=estimated", method="mcc")
    assert corrected > 97 and forced < 90


def test_a_wild_cell_is_named_and_does_no_harm(tmp_path):
    target, labels = blobs([30] * 4, seed=2, shift=0.5)
    clean_output, clean = accuracy(write_shift(tmp_path / "clean", target, labels))
    target[3, 1] = -9999
    output, wild = accuracy(write_shift(tmp_path / "wild", target, labels))
    assert wild >= clean - 2 > 90
    assert "-9999 in column 'f1', row 4" in output
    assert "held within" not in clean_output


def test_a_summary_names_where_the_winner_departs_from_the_paper(finished, tmp_path):
    (tmp_path / "space.yaml").write_text("method: mcc\nsearch: {lr: [0.02]}\nset: {class_shares: estimated}")
    flags = ("--dataset", finished[0] / "data", "--tasks", "a:b", "--steps", 40, "--out", tmp_path / "out")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Record, "contenders", lambda self, arm: [each for each in self.candidates if each.proposed]
        )
        output = succeed("run", "--space", tmp_path / "space.yaml", *flags)
    assert "setting in lr=0.02 (paper: 0.01), class_shares=estimated (paper: source)." in output
