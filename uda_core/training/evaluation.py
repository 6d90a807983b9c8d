"""Running the model over a task's rows, and scoring it without target labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from uda_core.data.batches import TaskData
from uda_core.data.cache import Rows
from uda_core.data.prepared import SAMPLED_ROWS, SCORED_TARGET_ROWS, SCORED_VALIDATION_ROWS
from uda_core.methods.base import Method
from uda_core.scores import SCORES, Outputs

Arrays = dict[str, NDArray[Any]]
# The time of k-means grows with their square: half a minute at 1,000.
_MOST_CLASSES_TO_CLUSTER = 100


@torch.inference_mode()
def outputs(
    method: Method[Any], data: TaskData, rows: Rows, positions: Sequence[int], *, features: bool = False
) -> NDArray[np.float32]:
    method.eval()
    pieces = [method.classify(inputs)[0 if features else 1] for inputs in data.in_order(rows, positions)]
    method.train()
    return torch.cat(pieces).cpu().numpy()


def task_logits(method: Method[Any], data: TaskData) -> Arrays:
    """Logits of the source's validation rows, the target's rows, and its test split if it has one."""
    validation = data.validation_rows[:SCORED_VALIDATION_ROWS].tolist()
    target = range(len(data.target))[: SCORED_TARGET_ROWS if data.target_test else None]
    logits = {
        "validation_logits": outputs(method, data, data.source, validation),
        "target_logits": outputs(method, data, data.target, target),
    }
    if data.target_test:
        logits["test_logits"] = outputs(method, data, data.target_test, range(len(data.target_test)))
    return logits


def label_free_scores(logits: Arrays, data: TaskData, needed: str) -> dict[str, float]:
    """All of them, but for a slow one that is not `needed`."""
    labels = data.labels[data.validation_rows[:SCORED_VALIDATION_ROWS]].numpy()
    seen = Outputs(
        logits["validation_logits"], labels, logits["target_logits"][:SCORED_TARGET_ROWS], data.geometry
    )
    slow = {"class_ami"} - {needed} if data.task.classes > _MOST_CLASSES_TO_CLUSTER else set()
    return {name: score(seen) for name, score in SCORES.items() if name not in slow}


def predictions(logits: Arrays) -> NDArray[np.int32]:
    """Class numbers for the rows on which accuracy is measured."""
    return np.asarray(logits.get("test_logits", logits["target_logits"]).argmax(1), np.int32)


def sampled_features(method: Method[Any], data: TaskData) -> Arrays:
    largest = float(np.finfo(np.float16).max)
    return {
        f"{name}_features": outputs(method, data, rows, range(len(rows))[:SAMPLED_ROWS], features=True)
        .clip(-largest, largest)
        .astype(np.float16)
        for name, rows in (("source", data.source), ("target", data.target))
    }
