"""The comparison methods' losses, against other libraries and plain computations."""

import math

import pytest
import torch
from dalib.adaptation import mcd as dalib_mcd
from dalib.adaptation.jan import JointMultipleKernelMaximumMeanDiscrepancy
from dalib.modules.kernels import GaussianKernel
from scipy.optimize import linear_sum_assignment
from skada.deep.losses import mcc_loss

from tests.support import plain, plain_baselines
from tests.support.plain import assert_close
from uda_core.losses.augmentation import augmentation_margins
from uda_core.losses.disparity import absolute_difference, sliced_wasserstein
from uda_core.losses.information import class_confusion, class_imbalance, mean_singular_value
from uda_core.losses.product_kernels import joint_mmd, tensor_mmd

ROWS, WIDTH, CLASSES = 7, 6, 4


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def features(seeded):
    return (torch.randn(2 * ROWS, WIDTH) + (torch.arange(2 * ROWS) >= ROWS)[:, None]).requires_grad_()


@pytest.fixture
def logits(seeded):
    return (2 * torch.randn(2 * ROWS, CLASSES)).requires_grad_()


def assert_agree(found, expected, *inputs):
    assert_close(found, expected)
    for ours, theirs in zip(*(torch.autograd.grad(each, inputs) for each in (found, expected)), strict=True):
        assert theirs.abs().max() > 1e-4
        assert_close(ours, theirs)


def test_joint_mmd_matches_dalib(features, logits):
    # dalib's bandwidth is twice a mean that counts the zero diagonal, and it adds a constant.
    without_diagonal = 2 * ROWS / (2 * ROWS - 1)
    kernels = (
        [GaussianKernel(alpha=2**power * without_diagonal) for power in range(-3, 2)],
        [GaussianKernel(sigma=0.92, track_running_stats=False)],
    )
    domains = zip(features.split(ROWS), logits.softmax(1).split(ROWS), strict=True)
    expected = JointMultipleKernelMaximumMeanDiscrepancy(kernels, linear=False)(*domains) - 2 / (ROWS - 1)
    assert_agree(joint_mmd(features, logits), expected, features, logits)


def test_tensor_mmd_is_the_mmd_of_the_outer_products(features, logits):
    assert_agree(tensor_mmd(features, logits), plain_baselines.tensor_mmd(features, logits), features, logits)


@pytest.mark.parametrize("loss", [joint_mmd, tensor_mmd])
@pytest.mark.parametrize("value", [0.0, 3.0])
def test_identical_rows_have_no_discrepancy(loss, value):
    rows = torch.full((2 * ROWS, WIDTH), value, requires_grad=True)
    found = loss(rows, rows)
    assert_close(found, 0)
    assert torch.autograd.grad(found, rows)[0].isfinite().all()


def test_mcds_losses_match_dalib(logits):
    expected = dalib_mcd.classifier_discrepancy(*logits.softmax(1).split(ROWS))
    assert_agree(absolute_difference(*logits.split(ROWS)), expected, logits)
    assert_agree(class_imbalance(logits), dalib_mcd.entropy(logits.softmax(1)), logits)


def test_sliced_wasserstein_is_the_mean_cost_of_the_best_matchings(logits):
    directions, costs = torch.randn(5, CLASSES), []
    for direction in directions:
        first, second = (logits.softmax(1) @ (direction / direction.norm())).split(ROWS)
        pairs = (first[:, None] - second) ** 2
        costs.append(pairs[linear_sum_assignment(pairs.detach())].mean())
    assert_agree(sliced_wasserstein(*logits.split(ROWS), directions), plain.mean(costs), logits)


@pytest.mark.parametrize("rows", [3, 2 * ROWS], ids=["fewer_rows_than_classes", "more"])
def test_the_mean_singular_value_follows_from_the_eigenvalues(logits, rows):
    expected = plain_baselines.mean_singular_value(logits[:rows])
    assert_agree(mean_singular_value(logits[:rows]), expected, logits)


def test_class_confusion_matches_skada_and_holds_its_weights_constant(logits):
    # skada lets a gradient through the weights, which the authors' code does not.
    assert_close(class_confusion(logits / 2.5), mcc_loss(logits, T=2.5))
    assert_agree(class_confusion(logits), plain_baselines.class_confusion(logits), logits)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [(class_confusion, 0.75), (class_imbalance, 750), (mean_singular_value, math.sqrt(ROWS) / CLASSES)],
)
def test_losses_stay_finite_when_every_row_is_certain_of_one_class(loss, expected):
    certain = torch.tensor([1000.0, 0, 0, 0]).repeat(ROWS, 1).requires_grad_()
    assert_close(loss(certain), expected)
    assert torch.autograd.grad(loss(certain), certain)[0].isfinite().all()


def test_augmentation_margins_equal_those_of_full_covariances(features):
    weight = torch.randn(CLASSES, WIDTH, requires_grad=True)
    source, target = features.detach().split(ROWS)
    # In the target, class 2 has one row and class 3 none. Label 4 marks an empty slot.
    source_labels, target_labels = torch.tensor([[0, 1, 2, 3, 0, 3, 4], [0, 0, 0, 1, 1, 2, 4]])
    arguments = (weight, source, source_labels, target, target_labels)
    found, expected = augmentation_margins(*arguments), plain_baselines.augmentation_margins(*arguments)
    assert_close(found, expected)
    probe = torch.randn(CLASSES, CLASSES)
    assert_agree((found * probe).sum(), (expected * probe).sum(), weight)
