"""What defines a run, and what it reports."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray
from pydantic import BaseModel, Field

from uda_core.data.prepared import PreparedTask
from uda_core.methods.own import OWN_METHODS, OwnMethod
from uda_core.settings import Strict, Value


class RunSpec(Strict):
    method: str
    own_method: OwnMethod | None = Field(default_factory=lambda given: OWN_METHODS.get(given["method"]))
    """The method's code, if it is a user's."""
    settings: dict[str, Value]
    task: PreparedTask
    seed: int = 0
    score: str = ""
    """The one that is computed however long it takes."""
    holdout: bool = True
    """Keep the source's validation split out of training."""
    evaluation_steps: tuple[int, ...]
    feature_steps: tuple[int, ...] = ()
    """Where a sample of features is kept: 0 or evaluation steps."""
    keeps_all_logits: bool = False
    """Otherwise only those of each stretch's last evaluation are kept."""


class Evaluation(BaseModel):
    step: int
    scores: dict[str, float]
    """The label-free scores."""
    terms: dict[str, float]
    """The mean of each loss and diagnostic since the previous evaluation."""
    step_seconds: float
    """The mean time of a training step since the previous evaluation or pause."""


@dataclass(frozen=True)
class Progress:
    """A stretch of training."""

    step: int
    diverged: bool
    seconds: float
    evaluations: list[Evaluation]
    arrays: dict[str, NDArray[Any]]
    """Named `STEP/WHAT`: predictions at every evaluation, logits, and sampled features."""


def evenly_spaced(steps: int, count: int) -> tuple[int, ...]:
    """At most `count` step numbers, of which the last is `steps`."""
    return tuple(sorted({max(1, round(steps * number / count)) for number in range(1, count + 1)}))
