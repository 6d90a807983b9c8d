"""The comparison methods that take one step a batch: each total loss, and each network's gradient."""

import math
from dataclasses import replace

import pytest
import torch

from tests.support import plain, plain_baselines
from tests.support.networks import (
    CLASSES,
    ROWS,
    assert_descends,
    assert_identical,
    forward,
    make_batch,
    make_method,
)
from tests.support.plain import assert_close
from uda_core.losses.product_kernels import joint_mmd
from uda_core.methods.afn import NormKeepingDropout
from uda_core.methods.tsa import Memory

RAMP = plain.progressive(make_batch().progress)


@pytest.fixture
def batch():
    return make_batch()


def assert_everything_descends(method, batch, expected, *others):
    loss = method.objective(batch).loss
    assert_close(loss, expected)
    assert_descends(method, loss, **dict.fromkeys(("encoder", "classifier", *others), expected))


def test_jan_adds_the_weighted_joint_mmd(batch):
    method = make_method("jan", mmd_weight=0.7)
    features, logits, risk = forward(method, batch)
    assert_everything_descends(method, batch, risk + 0.7 * joint_mmd(features, logits))


def test_rtn_fits_the_source_through_the_residual_and_adapts_without_it(batch):
    method = make_method("rtn", mmd_weight=0.7, entropy_weight=0.4)
    for parameter in method.residual.parameters():
        parameter.data.normal_()
    features, logits, _ = forward(method, batch)
    expected = (
        plain.cross_entropy(logits[:ROWS] + method.residual(logits[:ROWS]), batch.labels)
        + 0.7 * plain_baselines.tensor_mmd(features, logits)
        + 0.4 * RAMP * plain_baselines.mean_entropy(logits[ROWS:])
    )
    assert_everything_descends(method, batch, expected, "residual")


@pytest.mark.parametrize(
    ("name", "settings", "target_loss"),
    [
        ("bnm", {"target_weight": 0.7}, lambda v: -plain_baselines.mean_singular_value(v)),
        ("minent", {"target_weight": 0.7}, lambda v: plain_baselines.mean_entropy(v) / math.log(CLASSES)),
        (
            "mcc",
            {"confusion_weight": 0.7, "temperature": 2},
            lambda v: plain_baselines.class_confusion(v / 2),
        ),
    ],
)
def test_a_loss_on_the_targets_predictions_is_added(name, settings, target_loss, batch):
    method = make_method(name, **settings)
    method.classifier.weight.data *= 5
    _, logits, risk = forward(method, batch)
    assert_everything_descends(method, batch, risk + 0.7 * target_loss(logits[ROWS:]))


def test_mada_equals_separate_discriminators_on_features_weighted_by_each_class(batch):
    method = make_method("mada", domain_weight=0.7, reversal=0.5)
    features, logits, risk = forward(method, batch)
    first, second, last = method.discriminator[::3]
    domains = 0
    for k in range(CLASSES):
        hidden = logits.softmax(1)[:, k, None] * features
        for layer in (first, second):
            hidden = (hidden @ layer.weight[k] + layer.bias[k]).relu()
        domains += 0.7 * plain.domain_cross_entropy(*(hidden @ last.weight[k] + last.bias[k]).split(ROWS))
    loss, opposed = method.objective(batch).loss, risk - 0.5 * RAMP * domains
    assert_close(loss, risk + domains)
    assert_descends(method, loss, encoder=opposed, classifier=opposed, discriminator=domains)


def test_afn_asks_each_domains_features_to_be_a_step_longer(batch):
    method = make_method("afn", norm_weight=0.2, norm_step=0.3, entropy_weight=0.7)
    method.classifier.weight.data *= 50
    features, logits, risk = forward(method, batch)
    shortfall = sum(
        plain.mean((row.norm() - (row.norm().item() + 0.3)) ** 2 for row in domain)
        for domain in features.split(ROWS)
    )
    uncertainty = plain_baselines.mean_entropy(logits[ROWS:])
    assert_everything_descends(method, batch, risk + 0.2 * shortfall + 0.7 * uncertainty)


def test_afns_dropout_keeps_the_squared_norm():
    torch.manual_seed(0)
    dropout, ones = NormKeepingDropout(0.5), torch.ones(100, 200)
    assert dropout(ones).unique().tolist() == pytest.approx([0, math.sqrt(2)])
    assert dropout(ones).square().mean().item() == pytest.approx(1, rel=0.03)
    assert_identical(dropout.eval()(ones), ones)


def test_gvb_discriminates_bridged_predictions_and_shrinks_both_bridges(batch):
    method = make_method("gvb", domain_weight=0.7, bridge_weight=0.4)
    method.classifier.head.weight.data *= 5
    features, logits, risk = forward(method, batch)
    class_bridge = method.classifier.bridge(features)
    assert_close(logits, method.classifier.head(features) - class_bridge)

    verdicts, domain_bridge = method.discriminator(logits.softmax(1)).T
    is_source = (verdicts - domain_bridge).double().sigmoid()
    losses = -torch.stack([is_source[:ROWS], 1 - is_source[ROWS:]]).log()
    weights = torch.stack([(-plain.entropy(plain.softmax(row))).exp() for row in logits]).view(2, ROWS)
    domains = plain.mean((w * each).sum() / w.sum().item() for w, each in zip(weights, losses, strict=True))
    behind_reversal = 0.7 * domains + 0.4 * domain_bridge.abs().mean()
    direct = risk + 0.4 * class_bridge.abs().mean()

    loss, opposed = method.objective(batch).loss, direct - RAMP * behind_reversal
    assert_close(loss, direct + behind_reversal)
    assert_descends(method, loss, encoder=opposed, classifier=opposed, discriminator=behind_reversal)


def test_tsa_augments_by_the_statistics_of_this_batch_and_of_earlier_ones(batch):
    method = make_method("tsa", augmentation=2, information_weight=0.7)
    method.source_memory, method.target_memory = (Memory(3 * ROWS, method.width, CLASSES) for _ in range(2))
    rows = batch.source_rows + ROWS
    earlier = replace(batch, source=-batch.target, target=-batch.source, source_rows=rows, target_rows=rows)
    method.objective(earlier)

    features, logits, _ = forward(method, batch)
    old_features, old_logits, _ = forward(method, earlier)
    margins = plain_baselines.augmentation_margins(
        method.classifier.weight,
        torch.cat([features[:ROWS], old_features[:ROWS]]).detach(),
        batch.labels.repeat(2),
        torch.cat([features[ROWS:], old_features[ROWS:]]).detach(),
        torch.cat([logits[ROWS:], old_logits[ROWS:]]).argmax(1),
    )
    risk = plain.cross_entropy(logits[:ROWS] + 2 * batch.progress * margins[batch.labels], batch.labels)
    assert_everything_descends(method, batch, risk + 0.7 * plain.information_loss(logits[ROWS:]))


def test_tsas_memory_is_bounded_and_a_slot_holds_its_latest_row():
    memory = make_method("tsa", memory_rows=4, bottleneck=1).target_memory
    memory.write(
        torch.tensor([0, 199_997, 2, 1]), torch.arange(10.0, 14)[:, None], torch.tensor([0, 1, 2, 3])
    )
    assert memory.features.flatten().tolist() == [10, 13, 12, 0]
    assert memory.labels.tolist() == [0, 3, 2, CLASSES]
