"""Label-free scores: estimates of target quality that see no target label. Higher is always better."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, softmax

from uda_core.selection.fit import fit, fit_terms, neighbour_agreement
from uda_core.selection.geometry import Geometry
from uda_core.selection.vectors import unit

# Scores need no more rows than this, and evaluating more would only cost time.
SCORED_VALIDATION_ROWS = 5000
SCORED_TARGET_ROWS = 10_000
# The time of k-means grows with the square of the classes: half a minute at 1,000.
MOST_CLASSES_TO_CLUSTER = 100
SEPARATION_WEIGHT = 0.25
_COLLAPSING = 0.2


@dataclass(frozen=True)
class Outputs:
    """All that a score may see."""

    validation_logits: NDArray[np.floating]
    validation_labels: NDArray[np.integer]
    target_logits: NDArray[np.floating]
    geometry: Geometry

    @cached_property
    def target_probabilities(self) -> NDArray[np.float64]:
        return np.asarray(softmax(self.target_logits.astype(np.float64), axis=1))

    @cached_property
    def separation(self) -> float:
        """`class_ami`, which several scores need and which takes the longest."""
        return class_ami(self)


def class_fit(outputs: Outputs) -> float:
    """Do the predicted classes lie as the source's do, keep neighbours together, and stand apart?"""
    own = fit(outputs.target_logits.argmax(1), [outputs.geometry])
    if outputs.target_logits.shape[1] > MOST_CLASSES_TO_CLUSTER:
        return own
    return (own + SEPARATION_WEIGHT * outputs.separation) / (1 + SEPARATION_WEIGHT)


def cluster_fit(outputs: Outputs) -> float:
    """`class_fit` without the source's class centres, which say little in raw pixels."""
    _, agreement = fit_terms(outputs.target_logits.argmax(1), outputs.geometry)
    return (agreement + outputs.separation) / 2


def geometry(outputs: Outputs) -> float:
    """Do the target's predicted classes fit the data as it was before training?

    The mean of three shares: how often neighbours get the same class, beyond chance; how tight the
    classes are; and how many source rows their centres classify correctly, which shows swapped classes.

    Directions say little in a narrow table. There it is the share of source rows that the vote of their
    nearest target rows classifies correctly.
    """
    space, classes = outputs.geometry, outputs.target_logits.shape[1]
    predicted = outputs.target_logits[: len(space.target)].argmax(1)
    if space.voters is not None:
        votes = predicted[space.voters]
        support = (votes[:, :, None] == votes[:, None]).sum(2)
        # A tie is shared, so that no class is favoured.
        leading = support == support.max(1, keepdims=True)
        return float(((leading & (votes == space.source_labels[:, None])).sum(1) / leading.sum(1)).mean())

    one_hot = (predicted == np.arange(classes)[:, None]).astype(np.float32)
    sizes = one_hot.sum(1)

    agreement = neighbour_agreement(predicted, space.neighbours)
    tightness = np.linalg.norm(one_hot @ space.places, axis=1).sum() / len(predicted)
    nearest = np.where(sizes > 0, space.source @ unit(one_hot @ space.target).T, -np.inf).argmax(1)
    return float(agreement + tightness + (nearest == space.source_labels).mean()) / 3


def plain_class_ami(outputs: Outputs) -> float:
    """Do both domains' logits cluster by class? (Ericsson et al. 2023)

    The adjusted mutual information between k-means clusters and the labels: true ones for the source,
    predicted ones for the target.
    """
    # Late, because it takes a second that `status` has no use for.
    from sklearn.cluster import KMeans
    from sklearn.metrics import adjusted_mutual_info_score

    predicted = outputs.target_logits.argmax(1)
    logits = np.concatenate([outputs.validation_logits, outputs.target_logits])
    labels = np.concatenate([outputs.validation_labels, predicted])
    clusters = min(logits.shape[1], len(np.unique(logits, axis=0)))
    found = KMeans(clusters, n_init=3, random_state=0).fit_predict(logits)
    return float(adjusted_mutual_info_score(labels, found))


def class_ami(outputs: Outputs) -> float:
    """ClassAMI, with a penalty for putting the whole target in one class, which plain ClassAMI rewards.

    It falls to 0 as the entropy of the predicted classes goes from a fifth of its maximum to none.
    """
    predicted, classes = outputs.target_logits.argmax(1), outputs.target_logits.shape[1]
    variety = entr(np.bincount(predicted) / len(predicted)).sum() / np.log(classes)
    return plain_class_ami(outputs) * min(1, float(variety) / _COLLAPSING)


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
    "class_fit": class_fit,
    "cluster_fit": cluster_fit,
    "geometry": geometry,
    "class_ami": lambda outputs: outputs.separation,
    "source_accuracy": source_accuracy,
    "entropy": entropy,
    "infomax": infomax,
    "bnm": bnm,
}
FITS = ("class_fit", "cluster_fit")
"""The default scores. Records of format 1 lack what they need."""
HEAD_START = 0.005
"""Under those, a smaller lead over a method's default settings is no evidence."""
