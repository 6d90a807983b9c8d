"""Softening a model's probabilities until they are, on average, as sure as it is likely to be right."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import softmax

from uda_core.selection.geometry import Geometry

# A least-squares fit of accuracy on `evidence`, which `python -m benchmarks.shifts` prints.
_COEFFICIENTS = (0.09, 0.54, 0.48, -0.23)
_SUREST = 0.995
_HOTTEST = 1e6
Logits = NDArray[np.floating]


def evidence(logits: Logits, spaces: Sequence[Geometry]) -> NDArray[np.float64]:
    """1; how often a row's class is that of its neighbours, and of its nearest source row; and chance."""
    found = []
    for space in spaces:
        predicted = logits[: len(space.target)].argmax(1)
        nearest = space.source_labels[(space.target @ space.source.T).argmax(1)]
        agreements = (predicted[space.neighbours] == predicted[:, None]).mean(), (predicted == nearest).mean()
        found.append((1, *agreements, 1 / logits.shape[1]))
    return np.asarray(np.mean(found, axis=0))


def guessed_accuracy(logits: Logits, spaces: Sequence[Geometry]) -> float:
    """Without labels. It is too rough to be shown, and still far nearer than the model's own confidence."""
    return float(evidence(logits, spaces) @ _COEFFICIENTS)


def confidences(logits: Logits, temperature: float) -> NDArray[np.float64]:
    return np.asarray(softmax(logits.astype(np.float64) / temperature, axis=1).max(1))


def temperature_for(logits: Logits, accuracy: float) -> float:
    """What the logits are to be divided by. It is at least 1, so no model is made surer than it was."""
    # At chance itself, rounding would decide the labels.
    wanted = np.clip(accuracy, 1.1 / logits.shape[1], _SUREST)

    def excess(logarithm: float) -> float:
        return float(confidences(logits, np.exp(logarithm)).mean() - wanted)

    if excess(0) <= 0:
        return 1
    hottest = np.log(_HOTTEST)
    return _HOTTEST if excess(hottest) > 0 else float(np.exp(brentq(excess, 0, hottest, xtol=1e-3)))
