import torch
from torch import nn

from tests.support.runs import image_task
from uda_core.contract.toy import small_trainer
from uda_core.diagnostics import inversion


def test_inverting_finds_the_picture_that_has_the_features():
    generator, encoder = nn.Linear(2, 5), nn.Linear(5, 3)
    pictures = generator(torch.randn(6, 2)).detach()
    starts = torch.randn(6 * inversion._RESTARTS, 2)
    found = inversion._invert(encoder(pictures).detach(), generator, encoder, starts, steps=500)
    torch.testing.assert_close(found, pictures, rtol=0, atol=0.02)


def test_pseudo_domains_that_equal_the_source_give_the_controls_pictures(shapes):
    trainer = small_trainer("dada", image_task(shapes, name="lenet"), steps=3, crop="none")
    trainer.advance(3)
    checkpoint, moved = trainer.checkpoint(), inversion.pseudo_domain_pictures(trainer)["inversion_pictures"]
    assert trainer.checkpoint() == checkpoint
    assert moved.shape == (4, 15, 1, 28, 28)
    assert (moved[1] != moved[0]).any()

    for parameter in trainer.method.generator[-1].parameters():
        nn.init.zeros_(parameter)
    unmoved = inversion.pseudo_domain_pictures(trainer)["inversion_pictures"]
    assert (unmoved == moved[0]).all()
