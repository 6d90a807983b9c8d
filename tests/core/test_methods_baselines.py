"""Each baseline's total loss, and the gradient that each of its networks gets from it."""

from dataclasses import replace

import pytest
import torch
from dalib.adaptation.cdan import ConditionalDomainAdversarialLoss
from dalib.adaptation.dann import DomainAdversarialLoss
from dalib.modules.grl import GradientReverseFunction
from torch import nn

from tests.support import plain
from tests.support.networks import (
    CLASSES,
    ROWS,
    assert_descends,
    assert_identical,
    forward,
    gradient,
    make_batch,
    make_method,
    reached,
)
from tests.support.plain import assert_close


@pytest.fixture
def batch():
    return make_batch()


def test_source_only_is_cross_entropy(batch):
    method = make_method("source_only")
    loss = method.objective(batch).loss
    expected = plain.cross_entropy(method.classifier(method.encoder(batch.source)), batch.labels)
    assert_close(loss, expected)
    assert_descends(method, loss, encoder=expected, classifier=expected)


def test_source_only_learns_nothing_from_the_target_even_through_batch_norm(batch):
    usual, poisoned = make_method("source_only"), make_method("source_only")
    usual.update(batch)
    poisoned.update(replace(batch, target=batch.target * torch.nan))
    assert_identical(usual.state_dict(), poisoned.state_dict())


def test_dan_adds_the_weighted_unbiased_mmd(batch):
    method = make_method("dan", mmd_weight=0.7)
    features, _, risk = forward(method, batch)
    expected = risk + 0.7 * plain.mmd(features[:ROWS], features[ROWS:], unbiased=True)
    loss = method.objective(batch).loss
    assert_close(loss, expected)
    assert_descends(method, loss, encoder=expected, classifier=risk)


def dann_loss(method, features, logits):
    return plain.domain_cross_entropy(*method.discriminator(features).split(ROWS))


def cdan_loss(method, features, logits):
    predictions = [plain.softmax(row).detach().float() for row in logits]
    products = [torch.outer(q, z).flatten() for q, z in zip(predictions, features, strict=True)]
    weights = [1 + (-plain.entropy(q)).exp() for q in predictions]
    outputs = method.discriminator(torch.stack(products))
    return plain.domain_cross_entropy(*outputs.split(ROWS), weights[:ROWS], weights[ROWS:])


@pytest.mark.parametrize("progress", [0, 0.1, 0.9])
@pytest.mark.parametrize(("name", "plain_loss"), [("dann", dann_loss), ("cdan", cdan_loss)])
def test_the_discriminator_descends_the_domain_loss_and_the_encoder_climbs_it(name, plain_loss, progress):
    method, batch = make_method(name, domain_weight=0.7), make_batch(progress)
    # Certainty has to vary between rows for CDAN's weights to matter.
    method.classifier.weight.data *= 5
    features, logits, risk = forward(method, batch)
    domains = 0.7 * plain_loss(method, features, logits)
    loss = method.objective(batch).loss
    assert_close(loss, risk + domains)
    encoder = risk - plain.progressive(progress) * domains
    assert_descends(method, loss, encoder=encoder, classifier=risk, discriminator=domains)


def from_dalib(loss_class, method, **options):
    loss = loss_class(nn.Sequential(method.discriminator, nn.Sigmoid()), **options)
    # dalib's own schedule calls np.float, which NumPy has removed.
    loss.grl.forward = lambda features: GradientReverseFunction.apply(features, 0.4)
    return loss


def test_dann_matches_dalib():
    method = make_method("dann")
    features = nn.Parameter(torch.randn(2 * ROWS, method.width))
    found = method.discriminate(features, None, 0.4)
    expected = from_dalib(DomainAdversarialLoss, method)(*features.split(ROWS))
    assert_close(found, expected)
    assert_close(gradient(found, features), gradient(expected, features))


def test_cdan_matches_dalib_when_the_domains_are_equally_certain():
    method = make_method("cdan")
    features, source = nn.Parameter(torch.randn(2 * ROWS, method.width)), 2 * torch.randn(ROWS, CLASSES)
    # dalib normalises the weights over both domains together, and the official code within each.
    target = source.flip(0, 1)
    found = method.discriminate(features, torch.cat([source, target]), 0.4)
    reference = from_dalib(ConditionalDomainAdversarialLoss, method, entropy_conditioning=True)
    expected = reference(source, features[:ROWS], target, features[ROWS:])
    assert_close(found, expected)
    assert_close(gradient(found, features), gradient(expected, features))


def test_each_symnets_loss_moves_only_its_own_networks(batch):
    method = make_method("symnets")
    features, target_head_logits, _ = forward(method, batch)
    source, target = torch.cat([method.source_head(features), target_head_logits], dim=1).split(ROWS)
    heads = plain.symnets_heads(source, target, batch.labels)
    encoder = plain.symnets_features(source, target, batch.labels, plain.progressive(batch.progress))
    objective = method.objective(batch)
    assert_close(objective.loss, heads + encoder)
    assert_descends(method, objective.loss, encoder=encoder, classifier=heads, source_head=heads)
    assert reached(objective.terms["head_loss"], method) == {"classifier", "source_head"}
    assert reached(objective.terms["feature_loss"], method) == {"encoder"}


@pytest.mark.parametrize("progress", [0, 0.1, 0.9])
def test_mdd_follows_equation_17_where_only_the_encoder_sees_eta(progress):
    method, batch = make_method("mdd", gamma=3, eta0=0.4), make_batch(progress)
    features, logits, risk = forward(method, batch)
    adversary = method.adversary(features)
    disparity = plain.disparity(logits[:ROWS], adversary[:ROWS], logits[ROWS:], adversary[ROWS:], 3)
    eta = 0.4 * plain.progressive(progress)
    loss = method.objective(batch).loss
    assert_close(loss, risk - disparity)
    assert_descends(method, loss, encoder=risk + eta * disparity, classifier=risk, adversary=-disparity)


def test_mdd_starts_from_its_published_weights():
    method = make_method("emixnet", small_head_weights=True, bottleneck=128, head_width=128)
    neck = method.encoder[1][0]
    assert neck.weight.std().item() == pytest.approx(0.005, rel=0.1)
    assert (neck.bias == 0.1).all()
    for head in (method.classifier, method.adversary, method.proxy.head):
        layers = [layer for layer in head.modules() if isinstance(layer, nn.Linear)]
        assert [layer.weight.std().item() for layer in layers] == pytest.approx([0.01, 0.01], rel=0.1)
        assert not any(layer.bias.any() for layer in layers)
