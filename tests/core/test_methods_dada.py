from itertools import permutations

import pytest
import torch

from tests.support import plain
from tests.support.networks import (
    ROWS,
    assert_descends,
    inputs_seen_by,
    make_batch,
    make_method,
    networks,
    reached,
)
from tests.support.plain import assert_close
from uda_core.contract.toy import small_trainer

# All different, so that no two can be swapped unnoticed.
WEIGHTS = {
    "lambda_target": 0.7,
    "lambda_discrepancy": 0.3,
    "lambda_consistency": 0.05,
    "lambda_separation": 0.11,
    "lambda_estimator": 1.3,
    "beta": 0.6,
}


def plain_target_loss(method, target, labels):
    logits = method.classifier(target)
    return plain.cross_entropy(logits, labels) + method.settings.beta * plain.information_loss(logits)


def plain_total(method, batch, priors):
    """Algorithm 1, lines 3 to 12."""
    settings, classify, m = method.settings, method.classifier, len(priors)
    source, target = method.encoder(torch.cat([batch.source, batch.target])).split(ROWS)
    pseudo = [
        method.generator(torch.cat([source, torch.full((ROWS, 1), settings.prior_scale * prior)], dim=1))
        + settings.residual * source
        for prior in priors
    ]
    base = plain.bandwidth(*pseudo, target)
    measured = torch.stack([plain.mmd(domain, target, base) for domain in pseudo])
    estimated = torch.cat([method.estimator(torch.tensor([prior])) for prior in priors])

    consistency = plain.mean(plain.consistency(source, z, batch.labels, method.bilinear) for z in pseudo)
    estimation = plain.mean((measured.detach() - estimated) ** 2)
    separation = -sum(plain.mmd(*pair, base) for pair in permutations(pseudo, 2))
    discrepancy = sum(plain.softmax(-estimated.detach()) * measured)
    supervised = sum(plain.cross_entropy(classify(domain), batch.labels) for domain in pseudo)
    labels = plain.mapped_labels(target, pseudo, classify) if settings.mapping else classify(target).argmax(1)
    return (
        plain.cross_entropy(classify(source), batch.labels)
        + supervised / (m if settings.supervised_reduction == "mean" else 1)
        + settings.lambda_target * plain_target_loss(method, target, labels)
        + settings.lambda_discrepancy * discrepancy
        + settings.lambda_consistency * consistency
        + settings.lambda_separation
        * separation
        / (m * m - m if settings.separation_reduction == "mean" else 1)
        + settings.lambda_estimator * estimation
    )


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"m": 1},
        {"mapping": False},
        {"residual": False, "prior_scale": 1},
        {"separation_reduction": "mean"},
        {"supervised_reduction": "mean"},
    ],
    ids=str,
)
def test_the_total_loss_and_its_gradients_follow_algorithm_1(variant):
    method, batch = make_method("dada", **WEIGHTS, **variant), make_batch()
    priors = inputs_seen_by(method.estimator)
    loss = method.objective(batch).loss
    expected = plain_total(method, batch, priors[0].flatten().tolist())
    assert_close(loss, expected)
    assert_descends(method, loss, **dict.fromkeys(networks(method), expected))


def test_mapping_changes_the_pseudo_labels():
    mapped, unmapped = (
        make_method("dada", mapping=mapping).objective(make_batch()).terms["target_loss"]
        for mapping in (True, False)
    )
    assert mapped > unmapped


def test_without_pseudo_domains_it_is_mmd_with_plain_pseudo_labels():
    method, batch = make_method("dada", m=0, **WEIGHTS), make_batch()
    source, target = method.encoder(batch.joint()).split(ROWS)
    expected = (
        plain.cross_entropy(method.classifier(source), batch.labels)
        + 0.7 * plain_target_loss(method, target, method.classifier(target).argmax(1))
        + 0.3 * plain.mmd(source, target)
    )
    loss = method.objective(batch).loss
    assert_close(loss, expected)
    assert_descends(method, loss, encoder=expected, classifier=expected)


def test_each_term_reaches_only_its_networks():
    method = make_method("dada")
    terms = method.objective(make_batch()).terms
    assert {name: reached(term, method) for name, term in terms.items() if name.endswith("_loss")} == {
        "source_loss": {"encoder", "classifier"},
        "pseudo_source_loss": {"encoder", "generator", "classifier"},
        "target_loss": {"encoder", "classifier"},
        "consistency_loss": {"encoder", "generator", "bilinear"},
        "separation_loss": {"encoder", "generator"},
        "discrepancy_loss": {"encoder", "generator"},
        "estimator_loss": {"estimator"},
    }


def test_the_first_eighth_leaves_out_the_target_loss_and_nothing_else():
    warming, warm = (make_method("dada", **WEIGHTS).objective(make_batch(done)) for done in (0.124, 0.125))
    assert_close(warm.loss - warming.loss, 0.7 * warm.terms["target_loss"])


def test_priors_are_drawn_without_replacement_from_the_papers_grid():
    method = make_method("dada", m=101)
    priors = inputs_seen_by(method.estimator)
    method.objective(make_batch())
    assert_close(priors[0].flatten().sort().values, torch.linspace(-0.5, 0.5, 101))


def test_each_step_draws_new_priors(blobs):
    trainer = small_trainer("dada", blobs)
    priors = inputs_seen_by(trainer.method.estimator)
    trainer.advance(4)
    assert len({tuple(drawn.flatten().tolist()) for drawn in priors}) == 4


def test_the_generator_depends_on_the_prior_at_full_width():
    source = torch.randn(ROWS, 256).relu()
    low, high = make_method("dada", bottleneck=256).generate(source, torch.tensor([-0.5, 0.5]))
    assert (high - low).norm() > 0.1 * source.norm()


def spread_after_training(task, **overrides):
    trainer = small_trainer("dada", task, steps=80, batch_size=16, lr=0.01, evaluations=4, **overrides)
    terms = trainer.advance(80).evaluations[-1].terms
    return terms["pseudo_pairwise_mmd"] / terms["pseudo_target_mmd"]


def test_pseudo_domains_stay_apart_where_the_plain_reading_collapses(blobs):
    assert spread_after_training(blobs) > 0.01
    assert spread_after_training(blobs, prior_scale=1, separation_reduction="mean") < 0.01
