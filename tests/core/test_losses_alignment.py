"""MMD, margin disparity, gradient reversal and the adversarial losses."""

import math

import pytest
import torch
from dalib.adaptation.dan import MultipleKernelMaximumMeanDiscrepancy
from dalib.adaptation.mdd import MarginDisparityDiscrepancy
from dalib.modules.kernels import GaussianKernel

from tests.support import plain
from tests.support.plain import assert_close
from uda_core.losses.adversarial import domain_loss, symnets_feature_loss, symnets_head_loss
from uda_core.losses.disparity import margin_disparity
from uda_core.losses.mmd import mmd, pairwise_mmd
from uda_core.losses.reversal import ramp, reverse_gradient


def assert_same_value_and_gradient(found, expected, inputs):
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(loss, inputs, retain_graph=True)[0] for loss in (found, expected)))


@pytest.fixture
def domains():
    return (torch.randn(2, 7, 5) + torch.tensor([0.0, 1.0])[:, None, None]).requires_grad_()


@pytest.mark.parametrize("unbiased", [False, True])
def test_mmd_is_five_gaussians_around_a_constant_bandwidth(domains, unbiased):
    found, expected = mmd(*domains, unbiased=unbiased), plain.mmd(*domains, unbiased=unbiased)
    assert_same_value_and_gradient(found, expected, domains)


def test_unbiased_mmd_matches_dalib(domains):
    size = domains.shape[1]
    # dalib's bandwidth is twice a mean that counts the zero diagonal, and it adds a constant.
    without_diagonal = 2 * size / (2 * size - 1)
    kernels = [GaussianKernel(alpha=2**power * without_diagonal) for power in range(-3, 2)]
    expected = MultipleKernelMaximumMeanDiscrepancy(kernels, linear=False)(*domains) - 2 / (size - 1)
    assert_same_value_and_gradient(mmd(*domains, unbiased=True), expected, domains)


def test_pairwise_mmd_uses_one_bandwidth_for_all_pairs():
    groups = torch.randn(3, 6, 4) * torch.tensor([1.0, 2.0, 5.0])[:, None, None]
    base = plain.bandwidth(*groups)
    assert_close(pairwise_mmd(groups), [[float(plain.mmd(a, b, base)) for b in groups] for a in groups])


@pytest.mark.parametrize(("scale", "offset"), [(1e-3, 0), (1e4, 0), (1, 300)])
def test_mmd_ignores_the_scale_and_offset_of_features(domains, scale, offset):
    assert_close(mmd(*(domains * scale + offset)), mmd(*domains))


def test_mmd_of_constant_features_is_zero_with_a_finite_gradient():
    features = torch.ones(2, 4, 3, requires_grad=True)
    discrepancy = mmd(*features)
    discrepancy.backward()
    assert discrepancy == 0
    assert features.grad.isfinite().all()


@pytest.mark.parametrize("gamma", [2, 4, 8])
def test_margin_disparity_is_minus_equation_15_and_matches_dalib(gamma):
    logits = torch.randn(4, 9, 5, requires_grad=True)
    found = margin_disparity(*logits, gamma)
    assert_same_value_and_gradient(found, -plain.disparity(*logits, gamma), logits)
    assert_same_value_and_gradient(found, MarginDisparityDiscrepancy(gamma)(*logits), logits)


def test_margin_disparity_still_teaches_an_adversary_that_is_certain():
    logits = torch.tensor([[200.0, 0, 0]])
    adversary = logits.clone().requires_grad_()
    loss = margin_disparity(logits, logits, logits, adversary, 4)
    loss.backward()
    assert_close(loss, 200 - math.log(2))
    assert_close(adversary.grad, [[1, -0.5, -0.5]])


@pytest.mark.parametrize("coefficient", [0, 0.1, 1])
def test_reversal_is_the_identity_with_a_scaled_negative_gradient(coefficient):
    features, upstream = torch.randn(3, 4, requires_grad=True), torch.randn(3, 4)
    passed = reverse_gradient(features, coefficient)
    passed.backward(upstream)
    assert torch.equal(passed, features)
    assert_close(features.grad, -coefficient * upstream)


@pytest.mark.parametrize("progress", [0, 0.05, 0.3, 1])
def test_ramp_is_the_progressive_schedule(progress):
    assert ramp(progress) == pytest.approx(plain.progressive(progress))


def test_domain_loss_labels_the_source_one():
    logits = torch.randn(10, 1, requires_grad=True)
    assert_same_value_and_gradient(domain_loss(logits), plain.domain_cross_entropy(*logits.chunk(2)), logits)


def test_domain_weights_are_normalised_within_each_domain():
    logits, weights = torch.randn(10, 1), torch.rand(10) + torch.arange(10)
    expected = plain.domain_cross_entropy(*logits.chunk(2), list(weights[:5]), list(weights[5:]))
    assert_close(domain_loss(logits, weights), expected)


def test_symnets_losses_follow_their_definitions():
    logits, labels = torch.randn(2, 5, 6, requires_grad=True), torch.tensor([0, 2, 1, 1, 2])
    heads, features = plain.symnets_heads(*logits, labels), plain.symnets_features(*logits, labels, 0.7)
    assert_same_value_and_gradient(symnets_head_loss(*logits, labels), heads, logits)
    assert_same_value_and_gradient(symnets_feature_loss(*logits, labels, 0.7), features, logits)


def test_adversarial_losses_survive_saturated_logits():
    logits, labels = (1000 * torch.randn(2, 5, 6)).requires_grad_(), torch.tensor([0, 2, 1, 1, 2])
    total = (
        domain_loss(logits) + symnets_head_loss(*logits, labels) + symnets_feature_loss(*logits, labels, 1)
    )
    total.backward()
    assert total.isfinite()
    assert logits.grad.isfinite().all()
