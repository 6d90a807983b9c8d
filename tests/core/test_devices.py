"""Choosing a device, and what a GPU needs that a processor does not."""

import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from safetensors.torch import load

from tests.support.runs import assert_same_state, batch_of, image_task
from uda_core.contract.toy import restored, small_trainer
from uda_core.errors import InputError
from uda_core.inputs.rows import Rows
from uda_core.training import cost, gpus
from uda_core.training.device import CPU, asked_device, best_device, granted_gpu, local_extractor

no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")


def test_everything_runs_on_a_simulated_device():
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        Path(__file__).with_name("on_a_simulated_device.py"),
    ]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout[-8000:]


@no_gpu
def test_a_gpu_that_is_counted_but_cannot_run_a_kernel_is_not_used(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(gpus, "_TRIAL", gpus._TRIAL.replace("torch.cuda.device_count()", "1"))
    monkeypatch.setattr(gpus.log, "warning", (said := []).append)
    monkeypatch.setenv("UDA_DEVICE", "")
    assert best_device() == CPU
    with pytest.raises(InputError, match="Ray gave this run a GPU that PyTorch cannot use"):
        granted_gpu()
    assert gpus.working_gpus.__wrapped__() == () and asked_device() == CPU
    assert "cannot use this machine's GPU" in said[0] and "Error: " in said[0]


def test_frozen_features_are_made_without_tf32():
    class Watching(torch.nn.Module):
        def forward(self, rows):
            return torch.tensor([torch.backends.cudnn.allow_tf32])

    extract = local_extractor(Mock(frozen_network=lambda _: Watching()), None)
    assert extract(np.zeros(1)).tolist() == [False] and torch.backends.cudnn.allow_tf32


@no_gpu
@pytest.mark.parametrize(("written", "message"), [("gpu", "should be cpu, cuda"), ("cuda:1", "cannot use")])
def test_a_device_that_is_asked_for_must_exist(monkeypatch, written, message):
    monkeypatch.setenv("UDA_DEVICE", written)
    with pytest.raises(InputError, match=message):
        best_device()


@pytest.mark.parametrize("method", ["emixnet", "mcd", "adda"])
def test_without_bf16_the_loss_is_scaled_and_the_scale_survives_a_restart(shapes, monkeypatch, method):
    monkeypatch.setattr("uda_core.training.trainer.short_floats", lambda _: torch.float16)
    trainer = small_trainer(method, image_task(shapes, name="lenet"), batch_size=4)
    trainer.method.loss_scaler = torch.GradScaler("cpu", init_scale=2.0**30)
    before = trainer.method.encoder[0].network[0].weight.clone()
    trainer.advance(1)
    # That overflows, so the step is skipped and the scale halved.
    assert load(trainer.checkpoint())["loss_scaler/scale"] < 2**30
    assert trainer.method.encoder[0].network[0].weight.equal(before)
    resumed = restored(trainer)
    assert not trainer.advance(6).diverged and not resumed.advance(6).diverged
    assert_same_state(resumed, trainer)


def test_an_arm_that_is_out_of_memory_in_the_probe_asks_for_a_whole_gpu(blobs, monkeypatch):
    def measure(spec, _):
        raise RuntimeError("CUDA out of memory" if spec.seed else "another fault")

    monkeypatch.setattr(cost, "_measure", measure)
    (found,) = cost.measure_costs([small_trainer("dan", blobs, seed=seed).spec for seed in (0, 1)], CPU)
    assert found.gpu_memory[0] >= found.gpu_memory[1]


def test_memory_that_other_programs_hold_is_not_planned_with(monkeypatch):
    for name, answer in {"mem_get_info": (10, 24), "memory_reserved": 2, "max_memory_reserved": 3}.items():
        monkeypatch.setattr(torch.cuda, name, Mock(return_value=answer))
    assert cost._gpu_memory() == (3, 12)


def test_rows_of_a_large_cache_are_asked_for_before_they_are_needed(blobs, monkeypatch):
    trainer, asked, prefetch = small_trainer("dan", blobs), [], Rows.prefetch
    monkeypatch.setattr("uda_core.inputs.rows.LARGE_BYTES", 0)
    monkeypatch.setattr(Rows, "prefetch", lambda rows, some: (asked.append(some), prefetch(rows, some)))
    batches = [batch_of(trainer.data, trainer.settings, 0, step) for step in (0, 4)]
    assert asked[1] == batches[1].target_rows.tolist()
