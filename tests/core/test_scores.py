import math

import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_mutual_info_score

from uda_core.selection.geometry import Geometry
from uda_core.selection.scores import FITS, SCORES, Outputs

LABELS = np.arange(30) % 3


def logits_for(classes, height=20, noise=0.1):
    jitter = np.random.default_rng(0).normal(0, noise, (len(classes), 3))
    return (height * np.eye(3)[classes] + jitter).astype(np.float32)


def scores(target_logits, validation_logits=None):
    validation_logits = logits_for(LABELS) if validation_logits is None else validation_logits
    geometry = Geometry.fit(rows_for(LABELS), LABELS, rows_for(LABELS[: len(target_logits)]) + 0.1)
    outputs = Outputs(validation_logits, LABELS, target_logits, geometry)
    # test_class_shares.py covers that one.
    return {name: score(outputs) for name, score in SCORES.items() if name not in FITS}


def rows_for(classes):
    return np.eye(8)[classes] + 0.5 + np.random.default_rng(1).normal(0, 0.02, (len(classes), 8))


def test_scores_match_plain_computations():
    validation, target = logits_for(LABELS, 1, noise=1), logits_for(LABELS[:20], 2, noise=1)
    rows = [[math.exp(value) / sum(map(math.exp, row)) for value in row] for row in target]

    def entropy(probabilities):
        return -sum(p * math.log(p) for p in probabilities)

    found = scores(target, validation)
    mean_entropy = sum(map(entropy, rows)) / 20
    singular_values = np.sqrt(np.linalg.eigvalsh(np.transpose(rows) @ rows))
    correct = sum(row.argmax() == label for row, label in zip(validation, LABELS, strict=True))
    assert found["source_accuracy"] == pytest.approx(correct / 30)
    assert found["entropy"] == pytest.approx(-mean_entropy)
    assert found["infomax"] == pytest.approx(entropy(np.mean(rows, axis=0)) - mean_entropy)
    assert found["bnm"] == pytest.approx(singular_values.sum() / math.sqrt(20 * 3))


def test_class_ami_compares_clusters_with_true_source_and_predicted_target_labels():
    source_clusters, target_clusters = np.where(np.arange(30) < 8, 0, LABELS), np.arange(21) % 3
    found = scores(logits_for(target_clusters), logits_for(source_clusters))["class_ami"]
    expected = adjusted_mutual_info_score([*LABELS, *target_clusters], [*source_clusters, *target_clusters])
    assert found == pytest.approx(expected)
    assert found < 0.9


def test_class_ami_falls_when_the_logits_cluster_by_domain():
    assert scores(logits_for(LABELS, 1) + 100)["class_ami"] < 0.5


def test_certain_balanced_predictions_reach_every_upper_bound():
    expected = {"class_ami": 1, "source_accuracy": 1, "entropy": 0, "infomax": math.log(3), "bnm": 1}
    found = scores(logits_for(LABELS, 1e4), logits_for(LABELS, 1e4))
    assert 0.95 < found.pop("geometry") <= 1
    assert found == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("row", "entropy", "bnm"), [([0, 0, 0], -math.log(3), 1 / 3), ([1e11, 0, 0], 0, 1 / math.sqrt(3))]
)
def test_a_constant_output_scores_at_chance_without_warnings(row, entropy, bnm):
    logits = np.tile(np.float32(row), (30, 1))
    expected = {"class_ami": 0, "source_accuracy": 1 / 3, "entropy": entropy, "infomax": 0, "bnm": bnm}
    found = scores(logits, logits)
    assert found.pop("geometry") == pytest.approx(1 / 9, abs=0.03)
    assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", ["geometry", "class_ami", "infomax", "bnm"])
def test_diversity_scores_fall_when_the_target_alone_collapses(name):
    assert scores(logits_for(LABELS * 0))[name] < scores(logits_for(LABELS))[name] - 0.4


def test_scores_do_not_depend_on_the_global_random_state():
    logits, found = logits_for(LABELS, 0, noise=1), []
    for seed in range(4):
        np.random.seed(seed)
        found.append(scores(logits, logits[::-1]))
    assert found == found[:1] * 4


def test_the_geometry_score_matches_a_plain_computation():
    random = np.random.default_rng(0)
    source, target = (rows_for(LABELS) + random.normal(0, 0.3, (30, 8)) for _ in range(2))
    space, predicted = Geometry.fit(source, LABELS, target), np.where(np.arange(30) < 6, 0, LABELS)

    others = [
        sorted(set(range(30)) - {i}, key=lambda j, i=i: -space.target[i] @ space.target[j]) for i in range(30)
    ]
    alike = np.mean([predicted[j] == predicted[i] for i in range(30) for j in others[i][:5]])
    chance = sum(np.mean(predicted == label) ** 2 for label in range(3))
    sums = [[rows[predicted == label].sum(0) for label in range(3)] for rows in (space.places, space.target)]
    smoothed, centres = ([each / np.linalg.norm(each) for each in found] for found in sums)
    tightness = np.mean([row @ smoothed[label] for row, label in zip(space.places, predicted, strict=True)])
    reverse = np.mean([np.argmax(np.array(centres) @ row) for row in space.source] == LABELS)

    found = SCORES["geometry"](Outputs(logits_for(LABELS), LABELS, logits_for(predicted), space))
    assert found == pytest.approx(((alike - chance) / (1 - chance) + tightness + reverse) / 3, abs=1e-6)


def test_geometry_sees_two_classes_swapped_and_scores_of_logits_do_not():
    right, swapped = scores(logits_for(LABELS)), scores(logits_for(np.array([1, 0, 2])[LABELS]))
    assert right.pop("geometry") > swapped.pop("geometry") + 0.2
    assert right == pytest.approx(swapped, abs=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("target", [np.ones((1, 4)), np.zeros((9, 4)), np.arange(-4.0, 5)[:, None]])
def test_a_target_without_shape_gets_a_finite_score(target):
    space = Geometry.fit(np.resize(rows_for(LABELS), (30, target.shape[1])), LABELS, target)
    outputs = Outputs(logits_for(LABELS), LABELS, logits_for(LABELS[: len(target)]), space)
    assert -1 <= SCORES["geometry"](outputs) <= 1


def test_in_a_narrow_table_rings_score_above_wedges():
    rows, rings = make_circles(200, noise=0.05, factor=0.4, random_state=0)
    space = Geometry.fit(rows, rings, 1.1 * rows).with_voters(rows, 1.1 * rows)
    right, wedges = (
        SCORES["geometry"](Outputs(logits_for(rings), rings, logits_for(predicted), space))
        for predicted in (rings, (rows[:, 0] > 0).astype(int))
    )
    assert (right, wedges) == pytest.approx((1, 0.5), abs=0.05)
