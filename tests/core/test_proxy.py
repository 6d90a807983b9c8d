from dataclasses import replace

import pytest
import torch

from tests.support import plain
from tests.support.networks import (
    CLASSES,
    ROWS,
    assert_identical,
    gradient,
    inputs_seen_by,
    make_batch,
    make_method,
    reached,
    snapshot,
)
from tests.support.plain import assert_close
from tests.support.runs import assert_same_state, reported
from uda_core.contract.toy import small_trainer
from uda_core.methods.registry import METHODS
from uda_core.methods.step import Objective

GUESSES = torch.tensor([3, 2, 1, 0, 3, 2, 1, 0])
CONFIDENT = (0, 2, 5)


class Step:
    """The proxy alone, on a batch whose `confident` target rows pass the threshold."""

    def __init__(self, confident=CONFIDENT, rejected_input=None, **settings):
        self.method = method = make_method("emixnet", **settings)
        batch = make_batch()
        passes = torch.tensor([row in confident for row in range(ROWS)])
        self.logits = torch.rand(2 * ROWS, CLASSES)
        self.logits[ROWS:] += torch.eye(CLASSES)[GUESSES] * torch.where(passes, 9, 1.1)[:, None]
        if rejected_input is not None:
            batch = replace(batch, target=torch.where(passes[:, None], batch.target, rejected_input))
            self.logits[ROWS:][~passes] = self.logits[ROWS:][~passes].roll(1, 1)
        self.inputs, self.labels = batch.joint(), torch.cat([batch.labels, GUESSES])
        self.source_features = method.encoder(batch.source)
        seen = inputs_seen_by(method.encoder)
        objective = Objective(None, {}, self.source_features, self.logits)
        self.terms = method.added_losses[0](batch, objective).terms
        (self.mixed,) = seen

    def source_risk(self):
        one_hot = torch.eye(CLASSES)[self.labels[:ROWS]]
        return plain.squared_error(self.method.proxy.head(self.source_features), one_hot)

    def partner(self, row, slot, alpha):
        """The row that was mixed with `row`, read back from the encoder's input."""
        errors = (alpha * self.inputs[row] + (1 - alpha) * self.inputs - self.mixed[slot]).norm(dim=1)
        assert errors.min() < 1e-5
        return int(errors.argmin())


@pytest.mark.parametrize("confident", [CONFIDENT, (), range(ROWS)], ids=["some", "none", "all"])
@pytest.mark.parametrize("alpha", [0.6, 0.8])
def test_the_proxy_is_equation_16_over_the_e_mixup_of_source_and_confident_rows(confident, alpha):
    step = Step(confident, alpha=alpha)
    pool = [*range(ROWS), *(ROWS + row for row in confident)]
    one_hot, mixed_labels = torch.eye(CLASSES)[step.labels], []
    for row in pool:
        partner = step.partner(row, row, alpha)
        others = set(step.labels[pool].tolist()) - {int(step.labels[row])}
        assert partner in pool
        assert step.labels[partner] == min(others, key=step.logits[row].tolist().__getitem__)
        mixed_labels.append(alpha * one_hot[row] + (1 - alpha) * one_hot[partner])
    outputs = step.method.proxy.head(step.method.encoder(step.mixed))[pool]
    expected = step.source_risk() + plain.squared_error(outputs, mixed_labels)
    assert_close(step.terms["proxy_loss"], expected)
    assert_close(gradient(step.terms["proxy_loss"], step.method), gradient(expected, step.method))
    assert step.terms["confident_share"] == len(confident) / ROWS


def test_the_confident_target_arm_scores_unmixed_rows_against_their_pseudo_labels():
    step, rows = Step(proxy_pool="target", proxy_mix="none"), list(CONFIDENT)
    assert_close(step.mixed[ROWS:][rows], step.inputs[ROWS:][rows])
    outputs = step.method.proxy.head(step.method.encoder(step.mixed))[ROWS:][rows]
    expected = step.source_risk() + plain.squared_error(outputs, torch.eye(CLASSES)[GUESSES[rows]])
    assert_close(step.terms["proxy_loss"], expected)


def test_a_target_pool_of_one_row_is_normalised_beside_the_source():
    step = Step((4,), proxy_pool="target", proxy_mix="mixup")
    assert_identical(step.mixed[:ROWS], step.inputs[:ROWS])


def test_the_target_mixup_arm_pairs_confident_rows_with_each_other():
    step = Step(proxy_pool="target", proxy_mix="mixup")
    for row in CONFIDENT:
        assert step.partner(ROWS + row, ROWS + row, 0.6) - ROWS in set(CONFIDENT) - {row}


@pytest.mark.parametrize("mix", ["emixup", "mixup", "none"])
def test_a_target_pool_with_no_confident_row_leaves_the_source_term(mix):
    step = Step((), proxy_pool="target", proxy_mix=mix)
    assert_close(step.terms["proxy_loss"], step.source_risk())
    assert_close(gradient(step.terms["proxy_loss"], step.method), gradient(step.source_risk(), step.method))


def test_the_threshold_is_a_probability():
    assert [Step(confidence=least).terms["confident_share"] for least in (0, 0.9, 1)] == [1, 3 / ROWS, 0]


def test_the_choice_of_loss_reaches_both_terms():
    summed, averaged = (Step(proxy_loss=loss).terms["proxy_loss"] for loss in ("mse", "mse_class_mean"))
    assert_close(averaged * CLASSES, summed)


@pytest.mark.parametrize("confident", [CONFIDENT, (4,), ()], ids=["some", "one", "none"])
@pytest.mark.parametrize("pool", ["joint", "target"])
@pytest.mark.parametrize("mix", ["emixup", "other_class", "mixup", "none"])
def test_rejected_rows_cannot_affect_the_mixed_pass(confident, pool, mix):
    usual, poisoned = (Step(confident, value, proxy_pool=pool, proxy_mix=mix) for value in (None, torch.nan))
    assert_identical(usual.mixed, poisoned.mixed)
    assert_identical(usual.terms, poisoned.terms)
    assert_identical(*(gradient(step.terms["proxy_loss"], step.method) for step in (usual, poisoned)))


@pytest.mark.parametrize("name", METHODS)
def test_the_proxy_trains_the_encoder_and_its_own_head_only(name):
    method, batch = make_method(name, proxy=True, confidence=0.3), make_batch()
    terms = method.added_losses[0](batch, method.objective(batch)).terms
    assert reached(terms["proxy_loss"], method) == {"encoder", "proxy"}


@pytest.mark.parametrize("name", METHODS)
def test_the_proxy_adds_its_weighted_loss_and_leaves_running_statistics_alone(name):
    without = make_method(name, proxy=False, dropout=True)
    with_proxy = make_method(name, proxy=True, proxy_weight=2.5, confidence=0.3, dropout=True)
    untrained, terms = snapshot(without.named_buffers()), []
    for method in (without, with_proxy):
        torch.manual_seed(3)
        terms.append(method.update(make_batch()))
    assert_close(terms[1]["loss"], terms[0]["loss"] + 2.5 * terms[1]["proxy_loss"])
    assert_identical(snapshot(without.named_buffers()), snapshot(with_proxy.named_buffers()))
    assert not any(torch.equal(value, untrained[key]) for key, value in with_proxy.named_buffers())


def test_running_statistics_of_a_timm_backbone_count_one_pass_a_step(resnet_task):
    trainer = small_trainer("emixnet", resnet_task)
    trainer.advance(3)
    counts = [value for key, value in trainer.method.named_buffers() if key.endswith("num_batches_tracked")]
    assert set(map(int, counts)) == {3}


def test_emixnet_is_mdd_with_the_proxy_bit_for_bit(blobs):
    emixnet = small_trainer("emixnet", blobs, confidence=0.4)
    mdd = small_trainer("mdd", blobs, confidence=0.4, proxy=True)
    assert reported(emixnet.advance(6)) == reported(mdd.advance(6))
    assert_same_state(emixnet, mdd)
