"""What replaying and compiling need of a step, as far as a processor can show it."""

from dataclasses import replace

import pytest
import torch
from torch._dynamo.testing import CompileCounter

from uda_core.contract.checks import VARIANTS
from uda_core.contract.toy import small_trainer
from uda_core.methods.registry import METHODS


def at(batch, progress):
    return replace(batch, progress=torch.tensor(progress))


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("progress", [0.0, 0.5])
def test_progress_as_a_tensor_gives_the_same_losses(name, progress, blobs):
    terms = []
    for value in (progress, torch.tensor(progress)):
        trainer = small_trainer(name, blobs, **VARIANTS["with every add-on"])
        terms.append(trainer.method.update(replace(trainer.batch(), progress=value)))
    torch.testing.assert_close(*terms)


@pytest.mark.parametrize("name", ["mdd", "dada"])
def test_an_objective_compiles_once_as_one_graph(name, blobs):
    trainer, counter = small_trainer(name, blobs), CompileCounter()
    objective = torch.compile(trainer.method.objective, backend=counter, fullgraph=True)
    for progress in (0.0, 0.1, 0.9):
        objective(at(trainer.batch(), progress))
    assert counter.frame_count == 1


def test_runs_share_one_compilation_of_their_backbone(resnet_task, monkeypatch):
    counter, real = CompileCounter(), torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda network, **options: real(network, backend=counter, **options)
    )
    plain, compiled, _ = (
        small_trainer("mdd", resnet_task, steps=2, **settings).advance(2)
        for settings in ({}, {"compiled": True}, {"compiled": True, "gamma": 2, "lr": 0.01})
    )
    assert compiled.evaluations[0].terms == pytest.approx(plain.evaluations[0].terms)
    assert counter.frame_count == 1
