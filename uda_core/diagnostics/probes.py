"""Linear probes on frozen features: how far apart the domains are, and how well one head can serve both."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

Array = NDArray[Any]
_FOLDS = 5


def _fitted(features: Array, labels: Array, weights: Array | None = None) -> Any:
    # Fitted step by step: how a pipeline passes weights on is a global switch, which other libraries flip.
    scaler = StandardScaler().fit(features)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make_pipeline(scaler, LogisticRegression().fit(scaler.transform(features), labels, weights))


def a_distance(source: Array, target: Array) -> float:
    """2 (1 - 2 ε), within [0, 2], where ε is the cross-validated error of telling the domains apart.

    The domains are cut to one size: otherwise always guessing the larger would look like a distance.
    """
    size = min(len(source), len(target))
    features = np.concatenate([source[:size], target[:size]]).astype(np.float32)
    domains = np.repeat([0, 1], size)
    errors = [
        np.mean(_fitted(features[fit], domains[fit]).predict(features[test]) != domains[test])
        for fit, test in StratifiedKFold(min(_FOLDS, size)).split(features, domains)
    ]
    return float(np.clip(2 * (1 - 2 * np.mean(errors)), 0, 2))


def combined_risk(source: Array, source_labels: Array, target: Array, target_labels: Array) -> float:
    """E-MixNet's λ(G) (Eq 3): the risk of a fresh head that is fitted to the true labels of both domains.

    It is fitted on every other row, with equal weight for the domains. The result is source error plus target
    error on the other rows, as in many dimensions the in-sample risk is near zero whatever the features.
    """
    domains = ((source.astype(np.float32), source_labels), (target.astype(np.float32), target_labels))
    fit = [(features[::2], labels[::2]) for features, labels in domains]
    test = [(features[1::2], labels[1::2]) for features, labels in domains]
    weights = np.concatenate([np.full(len(labels), 1 / len(labels)) for _, labels in fit])
    features, labels = (np.concatenate(parts) for parts in zip(*fit, strict=True))
    probe = _fitted(features, labels, weights / weights.mean())
    return float(sum(np.mean(probe.predict(features) != labels) for features, labels in test))
