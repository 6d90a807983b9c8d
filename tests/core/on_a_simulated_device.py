"""The GPU's code path, on the pretend accelerator. test_devices.py runs this file in a process of its own."""

from pathlib import Path

import numpy as np
import pandas
import pytest
import torch

from sweeps import Model
from sweeps.record.store import Record
from tests.support.commands import uda_sweep
from tests.support.runs import assert_same_state
from tests.support.simulated_device import DEVICE, WAITS
from tests.support.tables import named_columns, write_table
from tests.support.texts import reviews, write_encoder
from uda_core.contract.checks import VARIANTS
from uda_core.contract.toy import restored, small_trainer
from uda_core.methods.registry import METHODS

RESNET = ("--backbone", "test_resnet", "--set", "pretrained=false", "--set", "image_size=32")
OWN = ("--backbone", "own.py")
KINDS = {
    "scratch": ("images", "--backbone", "lenet"),
    "fine-tuned": ("images", *RESNET),
    "frozen": ("images", *RESNET, "--frozen"),
    "table": ("tables", "--set", "column_scaling=ranks"),
    "own network": ("tables", *OWN),
    "own frozen network": ("tables", *OWN, "--frozen"),
    "text": ("texts", "--backbone", "encoder"),
}


def test_the_device_counts_waits_and_refuses_tensors_of_the_host():
    WAITS.clear()
    values = torch.ones(3).to(DEVICE)
    values[values > 0].sum().item()
    assert WAITS == {"blocking upload": 1, "index": 1, "_local_scalar_dense": 1}
    with pytest.raises(RuntimeError, match="mixes the device"):
        values + torch.ones(3)


@pytest.mark.parametrize("images", [False, True], ids=["table", "images"])
@pytest.mark.parametrize("method", METHODS)
def test_a_method_trains_without_waiting_and_resumes_exactly(method, images, blobs, resnet_task):
    addons = VARIANTS["with every add-on"] | ({"cluster_weight": 0} if images else {})
    trainer = small_trainer(
        method, resnet_task if images else blobs, steps=3, batch_size=4, device=DEVICE, **addons
    )
    trainer.advance(1)
    resumed = restored(trainer)
    WAITS.clear()
    trainer._take_step()
    # No GPU decomposes a matrix without reporting back.
    assert set(WAITS) <= ({"_linalg_svd"} if method == "bnm" else set())
    assert not trainer.advance(3).diverged
    resumed.advance(3)
    assert_same_state(resumed, trainer)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_input_is_prepared_trained_and_exported(
    kind, shapes, tmp_path, monkeypatch, empty_cache
):
    monkeypatch.chdir(tmp_path)
    for module in ("uda_core.training.device", "sweeps.execution.placing"):
        monkeypatch.setattr(f"{module}.best_device", lambda: DEVICE)
    data, *flags = KINDS[kind]
    Path("images").symlink_to(shapes)
    Path("texts").mkdir()
    Path("own.py").write_text("from torch import nn\ndef build(pretrained): return nn.Linear(4, 6)")
    for name in ("dark", "light"):
        write_table(Path(f"tables/{name}.csv"), named_columns(name))
        pandas.DataFrame(dict(zip(("text", "label"), reviews(name), strict=True))).to_csv(f"texts/{name}.csv")
    write_encoder("encoder")
    WAITS.clear()
    words = (
        "--dataset",
        data,
        "--tasks",
        "dark:light",
        "--steps",
        3,
        "--set",
        "batch_size=4",
        "--out",
        "out",
    )
    for command in (("train", "--method", "emixnet", *words, *flags), ("export", "out", "--out", "model")):
        assert (finished := uda_sweep(*command)).status == 0, finished.output
    assert WAITS["synchronize"] and Record(Path("out")).succeeded
    target = next(Path(data).glob("light*"))
    there, here = (
        Model("model", device, trust_code=True).predict_proba(target) for device in (DEVICE, "cpu")
    )
    np.testing.assert_allclose(there, here, atol=1e-4)
