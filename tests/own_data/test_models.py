"""From a user's data through a sweep to a model and its predictions."""

import csv
import io
import json
import shutil

import numpy as np
import pytest
from pyarrow import parquet
from safetensors.numpy import load
from scipy.special import softmax
from torch import nn

from sweeps.record.schema import rows_file
from sweeps.record.store import Record
from tests.support.commands import TINY, uda_sweep
from tests.support.images import CLASSES, write_classes
from tests.support.tables import LABELS, named_columns, write_table
from uda_core.errors import InputError
from uda_core.export.model import Model
from uda_core.inputs.kinds import KINDS
from uda_core.inputs.table import TableInput
from uda_core.methods.registry import METHODS
from uda_core.models.backbones import Backbone, timm_network

FEW_STEPS = ("--steps", 8, "--set", "batch_size=4", "--set", "evaluations=1")
SMALL_RESNET = ("--backbone", "test_resnet", "--set", "image_size=32")
SHUFFLED = np.random.default_rng(0).permutation(LABELS)


def succeed(*words):
    finished = uda_sweep(*words)
    assert finished.status == 0, finished.output
    return finished.output


def train(dataset, out, *words, method="dann"):
    succeed("train", "--method", method, "--dataset", dataset, "--out", out, *FEW_STEPS, *words)
    return Record(out)


def target_logits(record):
    best = record.best_runs(0)[0]
    return record.array(best, best.step, "target_logits")


def assert_the_sweeps_own(record, predictions):
    task = record.plan.tasks[0]
    names = parquet.read_table(rows_file(record.folder, task.target_data))["name"].to_pylist()
    by_name = {row["name"]: row for row in predictions.to_pylist()}
    probabilities = softmax(target_logits(record), axis=1)
    assert len(by_name) == len(names)
    assert [by_name[name]["label"] for name in names] == [task.classes[n] for n in probabilities.argmax(1)]
    np.testing.assert_allclose([by_name[name]["confidence"] for name in names], probabilities.max(1), 1e-4)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    write_table(folder / "a.csv", named_columns("a", np.array(["=cat", "-1", "dög"])[LABELS]))
    write_table(folder / "b.csv", {"id": [f"+{row}a" for row in range(36)]} | named_columns("b", None))
    return folder


@pytest.fixture(scope="module")
def search(tables, tmp_path_factory):
    out = tmp_path_factory.mktemp("search")
    succeed("run", "--space", "emixnet_search", "--dataset", tables, "--samples", 2, "--out", out, *FEW_STEPS)
    succeed("export", out)
    return Record(out)


@pytest.mark.parametrize(
    "words",
    [
        TINY,
        SMALL_RESNET,
        (*SMALL_RESNET, "--frozen"),
        (*SMALL_RESNET, "--frozen", "--set", "pretrained=false"),
    ],
    ids=["scratch", "fine-tuned", "frozen", "frozen at random"],
)
def test_an_image_model_needs_no_cache_and_predicts_as_its_run_did(shapes, tmp_path, monkeypatch, words):
    monkeypatch.setenv("UDA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(
        "uda_core.inputs.images.timm_network", lambda spec, download: timm_network(spec, download=False)
    )
    record = train(shapes, tmp_path / "out", "--tasks", "dark:light", *words)
    succeed("export", record.folder, "--out", tmp_path / "model")
    shutil.rmtree(tmp_path / "cache")
    assert_the_sweeps_own(record, Model(tmp_path / "model").predict(shapes / "light"))
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_exports_and_predicts_as_its_run_did(tables, tmp_path, method):
    record = train(tables, tmp_path, method=method)
    succeed("export", tmp_path)
    assert_the_sweeps_own(record, Model(tmp_path / "models/a-b").predict(tables / "b.csv"))


def test_a_search_exports_its_best_finished_run_or_the_one_asked_for(search, tmp_path):
    runs = parquet.read_table(search.folder / "results.parquet").to_pylist()
    done = sorted((row for row in runs if row["status"] == "done"), key=lambda row: row["score"])
    origin = Model(search.folder / "models/a-b").card.origin
    assert done[0]["score"] < done[-1]["score"] == origin.score
    assert not origin.oracle
    succeed("export", search.folder, "--run", done[0]["run_id"], "--out", tmp_path)
    assert Model(tmp_path).card.origin.run == done[0]["run_id"]


def test_predictions_are_written_in_the_inputs_order_and_stay_text_in_a_spreadsheet(search, tables, tmp_path):
    words = ("predict", search.folder / "models/a-b", tables / "b.csv")
    for name in ("out.csv", "out.parquet"):
        succeed(*words, "--out", tmp_path / name)
    exact = parquet.read_table(tmp_path / "out.parquet").to_pydict()
    assert exact["name"] == [f"+{row}a" for row in range(36)]
    assert succeed(*words) == (tmp_path / "out.csv").read_text(encoding="utf-8")
    rows = list(csv.DictReader(io.StringIO(succeed(*words))))
    assert [row["name"] for row in rows] == ["'" + name for name in exact["name"]]
    assert {row["label"] for row in rows} == {"'=cat", "-1", "dög"}


def test_a_model_chosen_by_target_labels_is_marked(tmp_path):
    for domain in "ab":
        table = write_table(tmp_path / f"data/{domain}.csv", named_columns(domain))
    flags = ("--dataset", table.parent, "--tasks", "a:b", "--samples", 1, "--out", tmp_path / "out")
    succeed("run", "--space", "emixnet_search", *flags, *FEW_STEPS, "--set", "score=oracle")
    assert "ORACLE" in succeed("export", tmp_path / "out", "--out", tmp_path / "model")
    assert json.loads((tmp_path / "model/model.json").read_bytes())["origin"]["oracle"]
    assert "ORACLE" in succeed("predict", tmp_path / "model", table)


@pytest.mark.parametrize("header", [True, False])
def test_true_shuffled_and_absent_labels_in_a_table_give_the_same_predictions(tmp_path, header):
    logits = []
    for number, labels in enumerate((LABELS, SHUFFLED, None)):
        write_table(tmp_path / f"{number}/a.csv", named_columns("a"), header=header)
        write_table(tmp_path / f"{number}/b.csv", named_columns("b", labels), header=header)
        logits.append(
            target_logits(train(tmp_path / str(number), tmp_path / f"out{number}", "--tasks", "a:b"))
        )
    np.testing.assert_array_equal(logits, [logits[0]] * 3)


def test_true_shuffled_and_absent_labels_in_a_list_give_the_same_predictions(shapes, tmp_path):
    data, logits = shutil.copytree(shapes, tmp_path / "data"), []
    names = {domain: sorted(data.glob(f"{domain}/*/*")) for domain in ("dark", "light")}
    true = [CLASSES.index(path.parent.name) for path in names["dark"]]
    for number, labels in enumerate((true, SHUFFLED, [""] * 36)):
        for domain, column in (("dark", true), ("light", labels)):
            lines = [f"{path.name} {label}\n" for path, label in zip(names[domain], column, strict=True)]
            (data / f"{domain}.txt").write_text("".join(lines))
        record = train(data, tmp_path / f"out{number}", "--tasks", "dark:light", "--backbone", "lenet")
        assert record.plan.tasks[0].labelled == (number < 2)
        logits.append(target_logits(record))
    np.testing.assert_array_equal(logits, [logits[0]] * 3)


def test_the_smallest_dataset_goes_from_data_to_predictions(tmp_path, monkeypatch):
    monkeypatch.setenv("UDA_CACHE_DIR", str(tmp_path / "cache"))
    source = write_classes(tmp_path / "data/a", "a", ("cat", "dog"), per_class=2)
    (source / "dog/1_1.png").unlink()
    shutil.copy(source / "cat/0_0.png", source / "cat/copy.png")
    image = write_classes(tmp_path / "data/b", "b", ("",), per_class=1) / "0_0.png"
    shown = succeed("data", "--dataset", tmp_path / "data", "--backbone", "lenet")
    lines = [" ".join(line.split()) for line in shown.splitlines()]
    assert {"a 4 2 0 1", "b 1 0 1 0", "cat 3", "dog 1", "tasks: a->b"} <= set(lines)
    assert "a 4 × 28×28×1" in succeed("data")

    words = ("--dataset", tmp_path / "data", "--backbone", "lenet", "--steps", 2, "--out", tmp_path / "out")
    assert "Decoding" not in succeed("train", "--method", "emixnet", *words)
    succeed("data", "--clear")
    assert succeed("data").startswith("0 bytes")
    succeed("export", tmp_path / "out")
    (tmp_path / "data/new.txt").write_text("/elsewhere/b/0_0.png")
    model = Model(tmp_path / "out/models/a-b")
    alone, listed = (model.predict(path).to_pylist() for path in (image, tmp_path / "data/new.txt"))
    assert listed == [alone[0] | {"name": "b/0_0.png"}]


def test_mistaken_commands_are_refused_and_lose_nothing(search, tables, shapes, tmp_path):
    model, table = search.folder / "models/a-b", tables / "b.csv"
    (tmp_path / "model.json").write_text("mine")
    for words, message in {
        ("export", search.folder, "--out", tmp_path): "not an exported model",
        ("export", search.folder, "--tasks", "b:a"): "unknown task",
        ("export", search.folder, "--run", "c9"): "unknown finished run",
        ("predict", search.folder, table): "`uda-sweep export` makes one",
        ("predict", tmp_path, table): "model.json is damaged",
        ("predict", model, shapes): "takes a table",
        ("predict", model, table, "--out", table): "would overwrite the input",
        ("predict", model, table, "--out", tmp_path / "a.xlsx"): ".csv or .parquet",
    }.items():
        finished = uda_sweep(*words)
        assert (finished.status, message in finished.output) == (2, True), finished.output
    assert (tmp_path / "model.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("model.json", b'"format": 2', b'"format": 3', "has format 3; .* upgrade"),
        ("model.json", b'"name": "classifier', b'"name": "other', "do not fit"),
        ("model.safetensors", b"F32", b"I32", "damaged"),
    ],
)
def test_a_model_that_was_changed_is_refused(search, tmp_path, file, old, new, message):
    model = shutil.copytree(search.folder / "models/a-b", tmp_path / "model")
    (model / file).write_bytes((model / file).read_bytes().replace(old, new))
    with pytest.raises(InputError, match=message):
        Model(model)


@pytest.mark.parametrize("backbone", [TINY[:2], (*SMALL_RESNET, "--set", "pretrained=false", "--frozen")])
def test_an_ensemble_averages_the_best_runs_probabilities(shapes, tmp_path, backbone):
    (tmp_path / "space.yaml").write_text("arms: [{name: a, method: mdd}, {name: b, method: dann}]\nseeds: 2")
    flags = ("--dataset", shapes, "--tasks", "dark:light", *backbone, *FEW_STEPS, "--out", tmp_path / "out")
    succeed("run", "--space", tmp_path / "space.yaml", *flags)
    succeed("export", tmp_path / "out", "--top", 3, "--out", tmp_path / "model")

    record, model = Record(tmp_path / "out"), Model(tmp_path / "model")
    best = record.best_runs(0)[:3]
    assert [each.origin.run for each in model.card.members] == [str(run.key) for run in best]
    mean = np.mean([softmax(record.array(run, run.step, "target_logits"), axis=1) for run in best], axis=0)
    confidences = model.predict(shapes / "light")["confidence"].to_pylist()
    np.testing.assert_allclose(sorted(confidences), sorted(mean.max(1)), 1e-4)
    for flags, complaint in {
        ("--top", 5): "fewer than 5 runs",
        ("--top", 6): "at most 5",
        ("--top", 2, "--run", "c000-t0-s0"): "not both",
    }.items():
        assert complaint in uda_sweep("export", tmp_path / "out", *flags).output


def test_arms_may_differ_in_their_backbone_and_share_an_ensemble(shapes, tmp_path):
    arms = "[{name: digit net, backbone: lenet}, {name: frozen, backbone: test_resnet, frozen: true}]"
    (tmp_path / "space.yaml").write_text(
        f"method: mdd\narms: {arms}\nseeds: 1\npretrained: false\nimage_size: 32"
    )
    run = (
        "run",
        "--space",
        tmp_path / "space.yaml",
        "--dataset",
        shapes,
        "--tasks",
        "dark:light",
        *FEW_STEPS,
    )
    assert "it defines the arm 'digit net'" in uda_sweep(*run, "--backbone", "dtn").output
    succeed(*run, "--out", tmp_path / "out")
    results = parquet.read_table(tmp_path / "out/results.parquet").to_pydict()
    assert [name.split()[:2] for name in results["backbone"]] == [
        ["lenet", "from"],
        ["frozen", "test_resnet"],
    ]
    assert results["params.backbone_lr_ratio"] == [1, 0.1], "each has the recipe of its own backbone"

    succeed("export", tmp_path / "out", "--top", 2, "--out", tmp_path / "model")
    record = Record(tmp_path / "out")
    mean = np.mean(
        [softmax(record.array(run, 8, "target_logits"), axis=1) for run in record.runs.values()], axis=0
    )
    confidences = Model(tmp_path / "model").predict(shapes / "light")["confidence"].to_pylist()
    np.testing.assert_allclose(sorted(confidences), sorted(mean.max(1)), 1e-4)


def test_a_shipped_methods_model_needs_neither_its_class_nor_its_settings(tables, tmp_path, monkeypatch):
    record = train(tables, tmp_path, method="mcd")
    succeed("export", tmp_path)
    assert b"head_width" not in (tmp_path / "models/a-b/model.json").read_bytes()
    monkeypatch.delitem(METHODS, "mcd")
    assert_the_sweeps_own(record, Model(tmp_path / "models/a-b").predict(tables / "b.csv"))


def test_a_new_kind_of_input_needs_only_its_class_to_train_export_and_predict(tables, tmp_path, monkeypatch):
    class Projected(TableInput):
        kind = "projection"
        has_frozen_network = True

        def frozen_network(self, weights):
            network = nn.Linear(4, 6)
            nn.init.eye_(network.weight), nn.init.ones_(network.bias)
            return Backbone(network, 6)

        def width(self, frozen):
            return frozen.width

    for name in list(KINDS):
        monkeypatch.delitem(KINDS, name)
    monkeypatch.setitem(KINDS, Projected.kind, Projected)
    record = train(tables, tmp_path)
    assert load(record.checkpoint(record.best_runs(0)[0]))["model/encoder.1.0.weight"].shape == (256, 6)
    succeed("export", tmp_path)
    assert_the_sweeps_own(record, Model(tmp_path / "models/a-b").predict(tables / "b.csv"))
