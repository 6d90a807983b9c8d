"""What training reports. A record holds these, and opens without PyTorch."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray
from pydantic import BaseModel


class Evaluation(BaseModel):
    step: int
    scores: dict[str, float]
    """The label-free scores."""
    terms: dict[str, float]
    """The mean of each loss and diagnostic since the previous evaluation."""
    step_seconds: float
    """The mean time of a training step since the previous evaluation or pause."""


@dataclass(frozen=True)
class Result:
    """What came of training a run for a while."""

    step: int
    """Where it now stands."""
    diverged: bool
    seconds: float
    evaluations: list[Evaluation]
    arrays: dict[str, NDArray[Any]]
    """Named `STEP/WHAT`: predictions at every evaluation, logits, and sampled features."""
    checkpoint: bytes | None = field(default=None, repr=False)
    worker: str = ""
    memory: int = 0
    """The bytes that it holds. A worker fills in these three, when it sends the result to be committed."""


def evenly_spaced(steps: int, count: int) -> tuple[int, ...]:
    """At most `count` step numbers, of which the last is `steps`."""
    return tuple(sorted({max(1, round(steps * number / count)) for number in range(1, count + 1)}))
