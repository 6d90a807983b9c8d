"""A user's own backbone, timm's other sources, and text."""

import shutil

import numpy as np
import pandas
import pytest
import timm
import torch
from pyarrow import parquet
from timm.models import _hub

from sweeps import InputError, Model
from sweeps.record.store import Record
from tests.support.commands import uda_sweep
from tests.support.tables import named_columns, write_table
from tests.support.texts import reviews, write_encoder
from uda_core.methods.registry import METHODS

NETWORK = """
import torch
from torch import nn

class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = {first}, nn.LazyLinear(8)

    def forward(self, inputs):
        return self.last(self.first(inputs).view(len(inputs), -1))

def build(pretrained):
    network = Network()
    if pretrained:
        network.first.load_state_dict(torch.load("weights.pt"))
    return network
"""
LAYERS = {"images": "nn.Conv2d(3, 2, 3)", "tables": "nn.Linear(4, 6)"}
QUICK = ("--steps", 4, "--set", "batch_size=4", "--set", "image_size=16", "--set", "evaluations=1")


def succeed(*words):
    finished = uda_sweep(*words)
    assert finished.status == 0, finished.output
    return finished.output


def assert_predicts_as_it_trained(folder, inputs, **options):
    record = Record(folder / "out")
    run, task = record.answer(0), record.plan.tasks[0]
    names = parquet.read_table(folder / f"out/data/{task.target_data}.parquet")["name"].to_pylist()
    model = Model(folder / "model", **options)
    rows = {row["name"]: row for row in model.predict(inputs).to_pylist()}
    logits = torch.tensor(record.array(run, run.step, "target_logits"))
    expected = (logits / model.card.temperature).softmax(1).amax(1)
    np.testing.assert_allclose([rows[name]["confidence"] for name in names], expected, atol=1e-3)


@pytest.fixture(params=LAYERS)
def own(request, shapes, tmp_path, monkeypatch):
    """The flags of a sweep with `mine.py`, and the target's place."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UDA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "mine.py").write_text(NETWORK.format(first=LAYERS[request.param]))
    torch.save(eval(LAYERS[request.param], {"nn": torch.nn}).state_dict(), "weights.pt")
    flags = ("--tasks", "dark:light", "--backbone", "mine.py", *QUICK, "--out", "out")
    if request.param == "images":
        return ("--dataset", shapes, *flags), shapes / "light"
    for name in ("dark", "light"):
        write_table(tmp_path / f"data/{name}.csv", named_columns(name))
    return ("--dataset", "data", *flags), tmp_path / "data/light.csv"


@pytest.mark.parametrize("mode", ["--frozen", "--fine-tune"])
def test_a_model_needs_neither_the_file_nor_its_weights_but_needs_trust(own, mode, tmp_path):
    flags, target = own
    succeed("train", "--method", "emixnet", *flags, mode)
    loaded = torch.load("weights.pt")["weight"]
    for name in ("mine.py", "weights.pt"):
        (tmp_path / name).unlink()
    shutil.rmtree(tmp_path / "cache")
    assert "--trust-code" in succeed("export", "out", "--out", "model")
    with pytest.raises(InputError, match="a user's backbone"):
        Model("model")
    assert_predicts_as_it_trained(tmp_path, target, trust_code=True)
    state = Model("model", trust_code=True).state_dict()
    (kept,) = (state[name] for name in state if name.endswith("first.weight"))
    assert torch.equal(kept, loaded) == (mode == "--frozen")
    torch.testing.assert_close(kept, loaded, atol=0.05, rtol=0)


def test_every_method_trains_it(own, tmp_path):
    arms = ", ".join(f"{{name: {name}, method: {name}}}" for name in METHODS)
    (tmp_path / "all.yaml").write_text(f"seeds: 1\narms: [{arms}]")
    succeed("run", "--space", "all.yaml", *own[0])
    assert len(Record(tmp_path / "out").best_runs(0)) == len(METHODS)


def test_other_weights_are_another_sweep(own):
    succeed("train", "--method", "dan", *own[0])
    torch.save({name: value + 1 for name, value in torch.load("weights.pt").items()}, "weights.pt")
    assert "holds a different sweep" in uda_sweep("train", "--method", "dan", *own[0]).output


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("def build(): ...", "should define build(pretrained)"),
        ("def build(pretrained): return 3", "should return an nn.Module, not int"),
        ("def build(pretrained):\n    open('lost.pt')", "mine.py, line 2: FileNotFoundError"),
        ("import torch\ndef build(pretrained): return torch.nn.Linear(99, 2)", "mine.py: RuntimeError"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(own, tmp_path, source, complaint):
    (tmp_path / "mine.py").write_text(source)
    refused = uda_sweep("train", "--method", "dan", *own[0])
    assert (refused.status, complaint in refused.output) == (2, True), refused.output


def test_a_bare_name_gets_its_tag(shapes):
    output = succeed("train", "--method", "dan", "--dataset", shapes, "--backbone", "resnet50", "--dry-run")
    assert f"fine-tuned resnet50.{timm.get_pretrained_cfg('resnet50').tag}," in output


@pytest.mark.parametrize("source", ["local-dir", "hf-hub"])
def test_timms_other_sources_are_not_needed_after_training(source, shapes, tmp_path, monkeypatch):
    _hub.save_for_hf(timm.create_model("test_resnet"), str(tmp_path / "saved"), safe_serialization=True)
    # The folder stands in for the hub.
    monkeypatch.setattr(
        _hub, "hf_hub_download", lambda *_, filename="config.json", **__: tmp_path / "saved" / filename
    )
    monkeypatch.setattr(_hub, "download_from_hf", lambda *_, **__: tmp_path / "saved/config.json")
    name = f"local-dir:{tmp_path / 'saved'}" if source == "local-dir" else "hf-hub:someone/net"
    flags = ("--dataset", shapes, "--tasks", "dark:light", "--backbone", name, "--frozen", *QUICK)
    succeed("train", "--method", "dan", *flags, "--out", tmp_path / "out")
    shutil.rmtree(tmp_path / "saved")
    succeed("export", tmp_path / "out", "--out", tmp_path / "model")
    assert_predicts_as_it_trained(tmp_path, shapes / "light")


@pytest.mark.parametrize("header", [("text", "label"), ("review", "mood")])
def test_text_is_learned_and_its_model_holds_the_encoder(header, tmp_path):
    (tmp_path / "data").mkdir()
    texts, labels = reviews("book")
    pandas.DataFrame(dict(zip(header, (texts, labels), strict=True))).to_csv(
        tmp_path / "data/a.csv", index=False
    )
    pandas.DataFrame({header[0]: reviews("pan")[0]}).to_csv(tmp_path / "data/b.csv", index=False)
    flags = (
        "--dataset",
        tmp_path / "data",
        "--backbone",
        write_encoder(tmp_path / "encoder"),
        "--steps",
        100,
    )
    output = succeed("train", "--method", "mcc", *flags, "--out", tmp_path / "out")
    assert f"60 texts in 2 classes (glad, sad); text in '{header[0]}'" in output
    shutil.rmtree(tmp_path / "encoder")
    succeed("export", tmp_path / "out", "--out", tmp_path / "model")
    assert_predicts_as_it_trained(tmp_path, tmp_path / "data/b.csv")
    assert Model(tmp_path / "model").predict(tmp_path / "data/a.csv")["label"].to_pylist() == labels


def test_text_names_the_extra_that_it_needs_and_is_not_mixed_with_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr("uda_core.models.text.find_spec", lambda _: None)
    texts, labels = reviews("book")
    for name in "ab":
        write_table(
            tmp_path / f"{name}.parquet", {"text": texts, "votes": np.arange(60) % 7, "label": labels}
        )
    command = ("train", "--method", "dan", "--dataset", tmp_path, "--dry-run")
    assert "free text in 'text' beside other features" in uda_sweep(*command).output
    assert "uda-sweep[text]" in uda_sweep(*command, "--drop", "votes").output
