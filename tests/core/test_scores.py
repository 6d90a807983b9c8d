import math

import numpy as np
import pytest
from sklearn.metrics import adjusted_mutual_info_score

from uda_core.scores import SCORES, Outputs

LABELS = np.arange(30) % 3


def logits_for(classes, height=20, noise=0.1):
    jitter = np.random.default_rng(0).normal(0, noise, (len(classes), 3))
    return (height * np.eye(3)[classes] + jitter).astype(np.float32)


def scores(target_logits, validation_logits=None):
    validation_logits = logits_for(LABELS) if validation_logits is None else validation_logits
    return {name: score(Outputs(validation_logits, LABELS, target_logits)) for name, score in SCORES.items()}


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
    assert scores(logits_for(LABELS, 1e4), logits_for(LABELS, 1e4)) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("row", "entropy", "bnm"), [([0, 0, 0], -math.log(3), 1 / 3), ([1e11, 0, 0], 0, 1 / math.sqrt(3))]
)
def test_a_constant_output_scores_at_chance_without_warnings(row, entropy, bnm):
    logits = np.tile(np.float32(row), (30, 1))
    expected = {"class_ami": 0, "source_accuracy": 1 / 3, "entropy": entropy, "infomax": 0, "bnm": bnm}
    assert scores(logits, logits) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", ["class_ami", "infomax", "bnm"])
def test_diversity_scores_fall_when_the_target_alone_collapses(name):
    assert scores(logits_for(LABELS * 0))[name] < scores(logits_for(LABELS))[name] - 0.4


def test_scores_do_not_depend_on_the_global_random_state():
    logits, found = logits_for(LABELS, 0, noise=1), []
    for seed in range(4):
        np.random.seed(seed)
        found.append(scores(logits, logits[::-1]))
    assert found == found[:1] * 4
