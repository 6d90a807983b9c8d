"""Label-free scores: estimates of target quality that see no target label. Higher is always better."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, softmax
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score

_COLLAPSING = 0.2


@dataclass(frozen=True)
class Outputs:
    """All that a score may see."""

    validation_logits: NDArray[np.floating]
    validation_labels: NDArray[np.integer]
    target_logits: NDArray[np.floating]

    @property
    def target_probabilities(self) -> NDArray[np.float64]:
        return np.asarray(softmax(self.target_logits.astype(np.float64), axis=1))


def class_ami(outputs: Outputs) -> float:
    """Do both domains' logits cluster by class? (Ericsson et al. 2023)

    The adjusted mutual information between k-means clusters and the labels: true ones for the source,
    predicted ones for the target. A target that has collapsed into one class clusters perfectly, so the
    score falls to 0 as the entropy of the predicted classes goes from a fifth of its maximum to none.
    """
    predicted = outputs.target_logits.argmax(1)
    logits = np.concatenate([outputs.validation_logits, outputs.target_logits])
    labels = np.concatenate([outputs.validation_labels, predicted])
    clusters = min(logits.shape[1], len(np.unique(logits, axis=0)))
    found = KMeans(clusters, n_init=3, random_state=0).fit_predict(logits)
    variety = entr(np.bincount(predicted) / len(predicted)).sum() / np.log(logits.shape[1])
    return float(adjusted_mutual_info_score(labels, found) * min(1, variety / _COLLAPSING))


def source_accuracy(outputs: Outputs) -> float:
    """The share of source-validation rows that are classified correctly."""
    return float(np.mean(outputs.validation_logits.argmax(1) == outputs.validation_labels))


def entropy(outputs: Outputs) -> float:
    """Minus the mean entropy of the target predictions."""
    return -float(entr(outputs.target_probabilities).sum(1).mean())


def infomax(outputs: Outputs) -> float:
    """The entropy of the mean target prediction, less the mean entropy."""
    return float(entr(outputs.target_probabilities.mean(0)).sum()) + entropy(outputs)


def bnm(outputs: Outputs) -> float:
    """The nuclear norm of the target predictions, as a share of its largest possible value."""
    probabilities = outputs.target_probabilities
    largest = np.sqrt(len(probabilities) * min(probabilities.shape))
    return float(np.linalg.norm(probabilities, "nuc") / largest)


SCORES: dict[str, Callable[[Outputs], float]] = {
    score.__name__: score for score in (class_ami, source_accuracy, entropy, infomax, bnm)
}
