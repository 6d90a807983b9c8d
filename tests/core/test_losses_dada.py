import math

import pytest
import torch

from tests.support import plain
from tests.support.plain import assert_close
from uda_core.losses import pseudo_domains
from uda_core.losses.information import entropy, negative_mutual_information


def test_equation_1_sums_over_rows_and_averages_over_domains():
    source, pseudo, bilinear = torch.randn(6, 4), torch.randn(3, 6, 4), torch.randn(4, 4)
    labels = torch.tensor([0, 0, 1, 2, 2, 2])
    expected = plain.mean(plain.consistency(source, domain, labels, bilinear) for domain in pseudo)
    assert_close(pseudo_domains.consistency(source, pseudo, labels, bilinear), expected)


def test_equation_1_is_zero_for_a_batch_of_one_class():
    pseudo = torch.randn(2, 5, 4, requires_grad=True)
    loss = pseudo_domains.consistency(torch.randn(5, 4), pseudo, torch.zeros(5).long(), torch.eye(4))
    loss.backward()
    assert loss == 0
    assert not pseudo.grad.any()


def test_equation_2_teaches_the_estimator_alone():
    measured, estimated = (torch.tensor(row, requires_grad=True) for row in ([0.5, 0.1], [0.2, 0.2]))
    loss = pseudo_domains.estimation_error(measured, estimated)
    loss.backward()
    assert_close(loss, (0.3**2 + 0.1**2) / 2)
    assert_close(estimated.grad, [-0.3, 0.1])
    assert measured.grad is None


def test_equation_3_counts_ordered_pairs_of_distinct_domains():
    between = torch.tensor([[9.0, 1, 2], [1, 9, 4], [2, 4, 9]])
    assert pseudo_domains.total_spread(between) == 14


def test_equations_4_and_5_favour_the_nearest_domain_without_teaching_the_estimator():
    measured, estimated = (torch.tensor(row, requires_grad=True) for row in ([0.4, 0.8], [0, math.log(3)]))
    loss = pseudo_domains.weighted_discrepancy(measured, estimated)
    loss.backward()
    assert_close(loss, 0.75 * 0.4 + 0.25 * 0.8)
    assert_close(measured.grad, [0.75, 0.25])
    assert estimated.grad is None


def test_equation_6_averages_probabilities_of_the_shifted_target():
    target, pseudo = 3 * torch.randn(60, 5) + 2, torch.randn(3, 60, 5) + 4 * torch.randn(3, 1, 5)
    classifier = torch.nn.Linear(5, 4)
    labels = pseudo_domains.mapped_labels(target, pseudo, classifier).tolist()
    assert labels == plain.mapped_labels(target, pseudo, classifier)
    assert labels != classifier(target).argmax(1).tolist()


def test_entropy_and_equation_7s_information_follow_their_definitions():
    logits = 2 * torch.randn(7, 4)
    assert_close(entropy(logits), [float(plain.entropy(plain.softmax(row))) for row in logits])
    assert_close(negative_mutual_information(logits), plain.information_loss(logits))


@pytest.mark.parametrize(("classes", "expected"), [([0, 1, 2, 3], -math.log(4)), ([2, 2, 2, 2], 0)])
def test_information_of_saturated_predictions_reaches_its_bounds(classes, expected):
    logits = (500 * torch.eye(4)[classes]).requires_grad_()
    loss = negative_mutual_information(logits)
    loss.backward()
    assert_close(loss, expected)
    assert logits.grad.isfinite().all()
