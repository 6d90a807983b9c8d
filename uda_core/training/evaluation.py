"""Running the model over a task's rows, and scoring it without target labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from uda_core.inputs.prepared import TaskData
from uda_core.methods.base import Method, outputs
from uda_core.selection.scores import (
    MOST_CLASSES_TO_CLUSTER,
    SCORED_TARGET_ROWS,
    SCORED_VALIDATION_ROWS,
    SCORES,
    Outputs,
)

Arrays = dict[str, NDArray[Any]]
# The first rows of each domain, a random sample, whose features are kept for pictures and diagnostics.
_SAMPLED_ROWS = 600


def task_logits(method: Method[Any], data: TaskData) -> Arrays:
    """Logits of the source's validation rows, the target's rows, and its test split if it has one."""
    validation = data.validation_rows[:SCORED_VALIDATION_ROWS].tolist()
    target = range(len(data.target))[: SCORED_TARGET_ROWS if data.target_test else None]
    logits = {
        "validation_logits": outputs(method, data.in_order(data.source, validation)),
        "target_logits": outputs(method, data.in_order(data.target, target)),
    }
    if data.target_test:
        logits["test_logits"] = outputs(method, data.in_order(data.target_test, range(len(data.target_test))))
    return logits


def label_free_scores(logits: Arrays, data: TaskData, needed: str) -> dict[str, float]:
    """Every score. One that would be slow is left out, unless it is the `needed` one."""
    labels = data.labels[data.validation_rows[:SCORED_VALIDATION_ROWS]].numpy()
    seen = Outputs(
        logits["validation_logits"], labels, logits["target_logits"][:SCORED_TARGET_ROWS], data.geometry
    )
    slow = {"class_ami", "cluster_fit"} - {needed} if data.task.classes > MOST_CLASSES_TO_CLUSTER else set()
    return {name: score(seen) for name, score in SCORES.items() if name not in slow}


def predictions(logits: Arrays) -> NDArray[np.int32]:
    """Class numbers for the rows on which accuracy is measured."""
    return np.asarray(logits.get("test_logits", logits["target_logits"]).argmax(1), np.int32)


def sampled_features(method: Method[Any], data: TaskData) -> Arrays:
    largest, found = float(np.finfo(np.float16).max), {}
    for name, rows in (("source", data.source), ("target", data.target)):
        features = outputs(method, data.in_order(rows, range(len(rows))[:_SAMPLED_ROWS]), features=True)
        found[f"{name}_features"] = features.clip(-largest, largest).astype(np.float16)
    return found
