import numpy as np
import pytest
import torch
from safetensors.torch import load
from torch import nn

from tests.support.networks import assert_identical
from tests.support.runs import assert_same_state, batch_of
from uda_core.contract.toy import CPU, LABELS, restored, small_trainer
from uda_core.methods.registry import METHODS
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
