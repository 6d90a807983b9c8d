"""The schema of `model.json`. It names no setting and no class of ours, so those are free to change.

A change here is a new format: raise FORMAT, add a step to migrations.py, and describe it in docs/models.md.
"""

from typing import Any, Literal

from pydantic import BaseModel

FORMAT = 2
ORACLE_WARNING = "ORACLE: target labels chose this model, so its accuracy on that target is optimistic"


class Origin(BaseModel):
    """The run that trained a model, and what it was chosen by."""

    sweep: str
    task: str
    run: str
    score_name: str
    score: float
    oracle: bool
    """Target labels chose this run, so its accuracy on that target is optimistic."""
    labels_used: int = 0
    """How many target labels the user gave for choosing it."""


class TargetRows(BaseModel):
    """Rows, by the hash of their content, whose labels are no random sample of the target's."""

    count: int = 1
    """Of all the target's rows."""
    disputed: tuple[str, ...] = ()
    """In the order in which `label` lists them."""
    chose: tuple[str, ...] = ()
    """Those whose labels chose the model."""


class Resemblance(BaseModel):
    """How a row's resemblance to the source's classes is measured. Its tensors are `resemblance.N.*`."""

    inputs: tuple[int, ...]
    """Those whose features are compared with the source's. With none, the logits must do."""
    typical: float
    """The upper quartile of the target's rows, by which every row's is divided."""


class StoredInput(BaseModel):
    """The kind of input and its fields. A frozen network's weights are `inputs.N.*`."""

    kind: str
    backbone: dict[str, Any] | None
    preprocessing: dict[str, Any]


class Layer(BaseModel):
    kind: Literal["linear", "batch_norm", "relu", "sum"]
    name: str = ""
    """The prefix of its weights."""
    branches: list[tuple[float, list["Layer"]]] = []
    """For a sum: each branch's weight, and its layers."""


class Member(BaseModel):
    """One run's network. Its weights are `members.N.*`, and its input is scaled by `scalers.N.*`."""

    method: str
    origin: Origin
    input: int
    """Its place in the card's `inputs`."""
    weight: float = 1
    layers: list[Layer] | None = None
    """What follows the backbone. None for a user's method, whose own file builds the layers."""
    settings: dict[str, bool | int | float | str] = {}
    """What that file needs to build them."""


class Card(BaseModel):
    format: int = FORMAT
    classes: tuple[str, ...]
    origin: Origin
    """That of the first member, which scored best, or of the combined run that the members make up."""
    inputs: list[StoredInput]
    members: list[Member]
    """The model gives the weighted mean of their probabilities."""
    temperature: float = 1
    """Divides the logarithm of that mean, to calibrate it."""
    resemblance: Resemblance | None = None
    target: TargetRows = TargetRows()
    weights_sha256: str = ""
