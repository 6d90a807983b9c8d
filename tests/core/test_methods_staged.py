"""Methods with alternating steps (MCD, SWD) and with stages (ADDA)."""

from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from dalib.adaptation import mcd as dalib_mcd

from tests.support import plain
from tests.support.networks import (
    CLASSES,
    ROWS,
    assert_identical,
    gradient,
    make_batch,
    make_method,
    reached,
    snapshot,
)
from tests.support.plain import assert_close
from uda_core.contract.toy import small_trainer
from uda_core.losses.disparity import sliced_wasserstein


def dalibs_discrepancy(first, second):
    return dalib_mcd.classifier_discrepancy(first.softmax(1), second.softmax(1))


def on_new_directions(first, second):
    return sliced_wasserstein(first, second, torch.randn(128, CLASSES))


def alternate(encoder, heads, batches, discrepancy):
    """Steps A, B and C as published, with an optimiser for each side and a new pass for each step."""
    for_encoder, for_heads = (
        torch.optim.SGD(side.parameters(), lr=0.05, momentum=0.9, weight_decay=5e-4, nesterov=True)
        for side in (encoder, heads)
    )

    def step(batch, fit_weight, discrepancy_weight, *optimizers):
        features = encoder(torch.cat([batch.source, batch.target]))
        outputs = [heads.first(features), heads.second(features)]
        loss = fit_weight * sum(
            plain.cross_entropy(each[:ROWS], batch.labels) + 0.2 * dalib_mcd.entropy(each[ROWS:].softmax(1))
            for each in outputs
        )
        if discrepancy_weight:
            loss = loss + discrepancy_weight * discrepancy(*(each[ROWS:] for each in outputs))
        for_encoder.zero_grad()
        for_heads.zero_grad()
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()

    for batch in batches:
        step(batch, 1, 0, for_encoder, for_heads)
        step(batch, 1, -0.5 * CLASSES, for_heads)
        for _ in range(3):
            step(batch, 0, 0.5 * CLASSES, for_encoder)


@pytest.mark.parametrize(("name", "discrepancy"), [("mcd", dalibs_discrepancy), ("swd", on_new_directions)])
def test_alternating_steps_end_at_the_weights_of_the_published_loop(name, discrepancy, monkeypatch):
    # Dropout draws numbers even when it is off, and the two loops make different numbers of passes.
    monkeypatch.setattr("uda_core.models.heads.Dropout.forward", lambda _, inputs: inputs)
    method = make_method(
        name, lr=0.05, backbone_lr_ratio=1, discrepancy_weight=0.5, balance_weight=0.2, encoder_steps=3
    )
    encoder, heads, batches = deepcopy(method.encoder), deepcopy(method.classifier), [make_batch()] * 2
    torch.manual_seed(5)
    for batch in batches:
        method.update(batch)
    torch.manual_seed(5)
    alternate(encoder, heads, batches, discrepancy)
    for found, expected in ((method.encoder, encoder), (method.classifier, heads)):
        assert_close(*(torch.nn.utils.parameters_to_vector(each.parameters()) for each in (found, expected)))


def test_mcd_predicts_with_both_heads():
    heads, features = make_method("mcd").classifier.eval(), torch.randn(ROWS, 16)
    assert not torch.allclose(heads.first(features), heads.second(features))
    assert_close(heads(features), (heads.first(features) + heads.second(features)) / 2)


def test_adda_first_learns_the_source_and_nothing_of_the_target():
    method, batch = make_method("adda", source_share=0.5), make_batch(0.49)
    loss = method.objective(replace(batch, target=batch.target * torch.nan)).loss
    assert_close(loss, plain.cross_entropy(method.classifier(method.encoder(batch.source)), batch.labels))
    assert reached(loss, method) == {"encoder", "classifier"}


def test_adda_then_sets_the_targets_encoder_against_the_discriminator():
    method, batch = make_method("adda", source_share=0.5, reversal=0.7), make_batch(0.6)
    method.source_encoder[1][0].weight.data.normal_()
    features = torch.cat([method.source_encoder(batch.source), method.encoder(batch.target)])
    domains = plain.domain_cross_entropy(*method.discriminator(features).split(ROWS))
    loss = method.objective(batch).loss
    assert_close(loss, domains)
    assert reached(loss, method) == {"encoder", "discriminator"}
    for network, factor in ((method.discriminator, 1), (method.encoder, -0.7 * plain.progressive(0.2))):
        assert_close(gradient(loss, network), factor * gradient(domains, network))


@pytest.mark.parametrize("proxy", [False, True])
def test_adda_keeps_the_encoder_and_the_classifier_that_the_source_stage_ended_with(blobs, proxy):
    trainer = small_trainer("adda", blobs, steps=10, source_share=0.35, proxy=proxy)
    method = trainer.method
    trainer.advance(4)
    encoder, classifier = (snapshot(each.named_parameters()) for each in (method.encoder, method.classifier))
    trainer.advance(10)
    assert_identical(snapshot(method.source_encoder.named_parameters()), encoder)
    assert_identical(snapshot(method.classifier.named_parameters()), classifier)
    assert not torch.equal(method.encoder[1][0].weight, encoder["1.0.weight"])


def test_a_step_for_an_encoder_with_no_weights_trains_nothing_else(blobs):
    once, often = (small_trainer("mcd", blobs, bottleneck=0, encoder_steps=steps) for steps in (1, 4))
    for trainer in (once, often):
        trainer.advance(3)
    assert_identical(once.method.state_dict(), often.method.state_dict())


def test_a_step_for_a_partly_frozen_network_trains_the_rest_of_it():
    method = make_method("dan")
    method.encoder[0].requires_grad_(False)
    before = snapshot(method.named_parameters())
    method.descend(method.objective(make_batch()).loss, method.encoder)
    changed = {name for name, value in method.named_parameters() if not value.equal(before[name])}
    assert changed == {"encoder.1.0.weight", "encoder.1.0.bias"}
