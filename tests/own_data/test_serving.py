"""A model takes rows from memory, and its ONNX file gives the same answers with onnxruntime alone."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas
import pytest
import torch
from PIL import Image
from tokenizers import Tokenizer

from sweeps import InputError, Model
from tests.support.commands import TINY, uda_sweep
from tests.support.images import picture
from tests.support.tables import named_columns
from tests.support.texts import reviews, write_encoder
from uda_core.datasets.tables.files import from_arrow
from uda_core.datasets.tables.memory import as_arrow

ALONE = """
import json, sys
sys.modules.update(dict.fromkeys(["torch", "ray", "onnx", "uda_core", "sweeps"]))
import numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
for batch in sys.argv[2:]:
    print(json.dumps([each.tolist() for each in session.run(None, dict(numpy.load(batch)))]))
print(session.get_modelmeta().custom_metadata_map["classes"])
"""
SCALINGS = "combine: true\nseeds: 1\nsteps: 30\nmethod: source_only\narms:\n" + "".join(
    f"  - {{name: {each}, set: {{column_scaling: {each}}}}}\n"
    for each in ("source", "ranks", "domain", "none")
)
SMALL_RESNET = (
    "--backbone",
    "test_resnet",
    "--set",
    "image_size=32",
    "--set",
    "pretrained=false",
    "--steps",
    4,
)


def succeed(*words):
    finished = uda_sweep(*words)
    assert finished.status == 0, finished.output
    return finished.output


def exported(folder, *words, export=()):
    succeed(*words, "--out", folder / "out")
    succeed("export", folder / "out", "--onnx", "--out", folder / "model", *export)
    return Model(folder / "model")


def assert_served_alike(folder, model, batches, tolerance):
    """`batches` pairs what `predict` takes with what the ONNX file takes."""
    files = [folder / f"batch{number}.npz" for number in range(len(batches))]
    for file, (_, tensors) in zip(files, batches, strict=True):
        np.savez(file, **tensors)
    command = [sys.executable, "-c", ALONE, folder / "model/model.onnx", *files]
    *outputs, classes = map(json.loads, subprocess.check_output(command, text=True).splitlines())
    assert tuple(classes) == model.classes
    for (rows, tensors), (probabilities, resemblances) in zip(batches, outputs, strict=True):
        expected = model.predict_proba(rows)
        np.testing.assert_allclose(probabilities, expected, atol=tolerance)
        np.testing.assert_allclose(resemblances, model.predict(rows)["resemblance"], atol=20 * tolerance)
        np.testing.assert_allclose(
            model(*map(torch.tensor, tensors.values())).detach(), expected, atol=tolerance
        )
    assert str(folder).encode() not in (folder / "model/model.onnx").read_bytes()
    assert sys.prefix.encode() not in (folder / "model/model.onnx").read_bytes()


def frame(domain):
    rows = pandas.DataFrame(named_columns(domain))
    rows.insert(1, "colour", np.array(["Red", "blue", "*green*"])[np.arange(36) // 12])
    rows.insert(2, "time", 1.7e9 + 2.5 * np.arange(36))
    rows.loc[3, "age"] = rows.loc[4, "colour"] = np.nan
    return rows


@pytest.fixture(scope="module")
def table_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "data").mkdir()
    for domain in "ab":
        frame(domain).to_csv(folder / f"data/{domain}.csv", index=False)
    (folder / "space.yaml").write_text(SCALINGS)
    words = ("run", "--space", folder / "space.yaml", "--dataset", folder / "data", "--tasks", "a:b")
    return folder, exported(folder, *words, export=("--top", 4))


def test_an_ensemble_on_a_table_with_categories_and_gaps_is_served(table_model):
    folder, model = table_model
    rows = frame("b").drop(columns="label")
    rows.loc[5, "colour"] = "pink"
    assert (
        "'colour' holds 0 for '\\*green\\*', 1 for 'blue', 2 for 'red'"
        in (folder / "model/model.md").read_text()
    )
    codes = rows["colour"].map({"*green*": 0, "blue": 1, "Red": 2, "pink": -1})
    numbers = rows.assign(colour=codes).to_numpy(float)
    assert len(model.members) == 4
    assert_served_alike(folder, model, [(rows[:size], {"rows": numbers[:size]}) for size in (1, 36)], 1e-5)


def test_a_frame_is_read_as_its_file_is(table_model):
    folder, model = table_model
    from_file = model.predict(folder / "data/b.csv", probabilities=True)
    assert model.predict(frame("b").iloc[:, ::-1], probabilities=True) == from_file
    printed = pandas.read_csv(
        io.StringIO(succeed("predict", folder / "model", folder / "data/b.csv", "--probabilities"))
    )
    np.testing.assert_allclose(printed[["p.0", "p.1", "p.2"]], model.predict_proba(frame("b")), atol=1e-6)
    np.testing.assert_allclose(printed[["p.0", "p.1", "p.2"]].sum(axis=1), 1, atol=1e-5)
    with pytest.raises(InputError, match="lacks 1 of the source's columns"):
        model.predict(frame("b").drop(columns="age"))


def test_a_frames_column_of_vectors_is_read_as_parquets_is(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
    pandas.DataFrame({"embedding": list(vectors)}).to_parquet(tmp_path / "a.parquet")
    read = pandas.read_parquet(tmp_path / "a.parquet")
    for rows in (read, read["embedding"]):
        np.testing.assert_array_equal(
            from_arrow(tmp_path, as_arrow(rows, "rows")).columns[0].numbers, vectors
        )


def test_an_export_leaves_no_onnx_file_of_an_earlier_model(table_model, tmp_path):
    succeed("export", table_model[0] / "out", "--out", tmp_path)
    (tmp_path / "model.onnx").write_text("older")
    succeed("export", table_model[0] / "out", "--out", tmp_path)
    assert not (tmp_path / "model.onnx").exists()


@pytest.mark.parametrize(
    "words", [TINY, (*SMALL_RESNET, "--frozen"), SMALL_RESNET], ids=["grey", "frozen", "tuned"]
)
def test_images_of_any_size_are_served(shapes, tmp_path, words):
    model = exported(
        tmp_path, "train", "--method", "dan", "--dataset", shapes, "--tasks", "dark:light", *words
    )
    batches = []
    for count, (width, height) in ((1, (20, 24)), (5, (90, 61))):
        images = [
            picture(number, "light", 0, size=100).crop((0, 0, width, height)) for number in range(count)
        ]
        batches.append((images, {"images": np.stack(images)}))
    assert_served_alike(tmp_path, model, batches, 1e-3)

    files = sorted((shapes / "light/bar").iterdir())
    expected = model.predict_proba(shapes / "light/bar")
    for given in (files, [*map(Image.open, files)], np.stack([*map(Image.open, files)])):
        np.testing.assert_allclose(model.predict_proba(given), expected, atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(Image.open(files[0])), expected[:1], atol=1e-3)
    with pytest.raises(InputError, match="uint8"):
        model.predict(np.zeros((2, 3, 32, 32), np.float32))


def test_text_is_served_from_its_tokens(tmp_path):
    (tmp_path / "data").mkdir()
    for name, thing in (("a", "book"), ("b", "pan")):
        pandas.DataFrame(dict(zip(("text", "label"), reviews(thing), strict=True))).to_csv(
            tmp_path / f"data/{name}.csv"
        )
    flags = (
        "--dataset",
        tmp_path / "data",
        "--tasks",
        "a:b",
        "--backbone",
        write_encoder(tmp_path / "encoder"),
    )
    model = exported(tmp_path, "train", "--method", "source_only", *flags, "--steps", 100)
    texts = ["a great fine superb pan", "awful", "this is really a very dull poor book"]
    tokenizer = Tokenizer.from_file(str(tmp_path / "model/model.tokens0.json"))
    tokens = [tokenizer.encode(text).ids for text in texts]
    padded = np.array([each + [-1] * (12 - len(each)) for each in tokens])
    assert_served_alike(
        tmp_path, model, [(texts, {"tokens0": padded}), (texts[1], {"tokens0": padded[1:2, :3]})], 1e-4
    )
