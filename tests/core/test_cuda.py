import gc

import numpy as np
import pytest
import torch
from safetensors.torch import load
from torch import nn

from tests.support.networks import assert_identical
from tests.support.runs import assert_same_state, batch_of, image_task
from uda_core.contract.checks import VARIANTS
from uda_core.contract.toy import CPU, LABELS, restored, small_trainer
from uda_core.methods.registry import METHODS
from uda_core.training.cost import measure_costs
from uda_core.training.device import local_extractor
from uda_core.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
every_method = pytest.mark.parametrize("name", METHODS)
CUDA = torch.device("cuda")


@every_method
def test_the_backbone_computes_in_bf16_and_the_losses_in_fp32(name, resnet_task):
    trainer = small_trainer(name, resnet_task, proxy=True, device=CUDA)
    types = {nn.Conv2d: set(), nn.Linear: set()}
    for layer in trainer.method.modules():
        for seen in (seen for kind, seen in types.items() if isinstance(layer, kind)):
            layer.register_forward_hook(lambda _, __, output, seen=seen: seen.add(output.dtype))
    terms = trainer.method.update(batch_of(trainer.data, trainer.settings, 0, 0))
    assert types == {nn.Conv2d: {torch.bfloat16}, nn.Linear: {torch.float32}}
    assert all(term.dtype == torch.float32 and term.isfinite() for term in terms.values())


@every_method
def test_it_learns(name, blobs):
    progress = small_trainer(name, blobs, proxy=True, steps=80, lr=0.05, device=CUDA).advance(80)
    assert (progress.arrays["80/predictions"] == LABELS).mean() > 0.9


@every_method
def test_a_restored_run_follows_the_unbroken_one(name, resnet_task):
    trainer = small_trainer(name, resnet_task, proxy=True, steps=3, device=CUDA)
    trainer.advance(2)
    resumed = restored(trainer)
    assert_same_state(resumed, trainer)
    assert not resumed.advance(3).diverged
    trainer.advance(3)
    # Backward passes on a GPU add in no fixed order.
    torch.testing.assert_close(load(resumed.checkpoint()), load(trainer.checkpoint()), rtol=0, atol=1e-3)


def test_a_checkpoint_moves_from_a_gpu_to_a_processor(resnet_task):
    on_gpu = small_trainer("emixnet", resnet_task, device=CUDA)
    on_gpu.advance(2)
    on_cpu = Trainer(on_gpu.spec, CPU)
    on_cpu.restore(on_gpu.checkpoint())
    assert_same_state(on_cpu, on_gpu)
    assert np.isfinite(on_cpu.advance(6).arrays["6/target_logits"]).all()


def test_batches_do_not_depend_on_the_device(resnet_task):
    trainers = [small_trainer("dan", resnet_task, device=device) for device in (CPU, CUDA)]
    on_cpu, on_gpu = (batch_of(trainer.data, trainer.settings, 0, 1) for trainer in trainers)
    assert_identical(on_gpu.labels.cpu(), on_cpu.labels)
    torch.testing.assert_close(on_gpu.joint().cpu(), on_cpu.joint(), rtol=0, atol=0.05)


def assert_replaying_changes_nothing(name, task, **settings):
    replayed, plain = (small_trainer(name, task, steps=12, device=CUDA, **settings) for _ in range(2))
    plain.replayer = None
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        terms = [each.advance(12).evaluations[0].terms for each in (replayed, plain)]
    # ADDA has stages, and BNM's decomposition waits for the GPU.
    assert bool(replayed.replayer and replayed.replayer.graph) == (name not in ("adda", "bnm"))
    assert terms[0] == pytest.approx(terms[1], rel=1e-3, abs=1e-4)
    torch.testing.assert_close(load(replayed.checkpoint()), load(plain.checkpoint()), rtol=1e-3, atol=1e-4)


@every_method
@pytest.mark.parametrize("variant", VARIANTS)
def test_replayed_steps_equal_plain_ones(name, variant, blobs):
    assert_replaying_changes_nothing(name, blobs, **VARIANTS[variant])


@pytest.mark.parametrize("name", ["emixnet", "dada", "mcd"])
def test_replayed_steps_equal_plain_ones_on_images(name, resnet_task):
    assert_replaying_changes_nothing(name, resnet_task, second_view_weight=1, bf16=False, lr=0.001)


def test_fp16_with_loss_scaling_learns_and_resumes(resnet_task, monkeypatch):
    monkeypatch.setattr("uda_core.training.trainer.short_floats", lambda _: torch.float16)
    trainer = small_trainer("emixnet", resnet_task, steps=80, evaluations=4, device=CUDA)
    first = trainer.advance(40).evaluations[0]
    resumed = restored(trainer)
    assert resumed.method.loss_scaler.get_scale() == trainer.method.loss_scaler.get_scale() > 1
    assert resumed.advance(80).evaluations[-1].terms["source_loss"] < 0.9 * first.terms["source_loss"]


def test_a_run_restored_between_replays_follows_the_unbroken_one(blobs):
    trainer = small_trainer("emixnet", blobs, steps=20, device=CUDA, **VARIANTS["with every add-on"])
    trainer.advance(9)
    resumed = restored(trainer)
    resumed.advance(20)
    trainer.advance(20)
    torch.testing.assert_close(load(resumed.checkpoint()), load(trainer.checkpoint()), rtol=0, atol=1e-5)


@pytest.mark.parametrize("images", [False, True])
def test_a_step_never_waits_for_the_gpu(images, blobs, resnet_task):
    addons = VARIANTS["with every add-on"] | ({"cluster_weight": 0} if images else {})
    trainer = small_trainer("tsa", resnet_task if images else blobs, steps=20, device=CUDA, **addons)
    trainer.advance(5)
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer._take_step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trainer.step == 6


def test_finished_runs_give_their_memory_back(resnet_task):
    held = []
    for _ in range(4):
        small_trainer("emixnet", resnet_task, device=CUDA).advance(6)
        gc.collect()
        torch.cuda.empty_cache()
        held.append(torch.cuda.memory_reserved())
    assert held[-1] <= held[1]


def test_a_measured_cost_has_the_peak_and_the_size_of_the_gpu(resnet_task):
    (cost,) = measure_costs([small_trainer("emixnet", resnet_task).spec], CUDA)
    assert 0 < cost.gpu_memory[0] < cost.gpu_memory[1] and 0 < cost.step_seconds < 1


def test_frozen_features_are_those_of_a_processor(shapes):
    kind = image_task(shapes, name="resnet18", frozen=True, pretrained=False, image_size=64).input
    side = kind.preprocessing.stored_size
    images = np.random.default_rng(0).integers(256, size=(32, side, side, 3), dtype=np.uint8)
    on_cpu = kind.frozen_network(None)(torch.from_numpy(images)).detach().numpy()
    # They are rounded to fp16, so a few differ in the last place.
    assert (local_extractor(kind, None)(images) == on_cpu).mean() > 0.98
