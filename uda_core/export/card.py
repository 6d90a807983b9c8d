"""The exported format: `model.json` and `model.safetensors`. A change here is one of docs/models.md."""

import hashlib
import json
from pathlib import Path

from pydantic import BaseModel
from safetensors.torch import load, save
from torch import Tensor

from uda_core.errors import InputError
from uda_core.files import write_whole
from uda_core.models.spec import BackboneSpec, ColumnFormat, PixelFormat
from uda_core.settings import Value

FORMAT = 1
CARD, WEIGHTS = "model.json", "model.safetensors"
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


class Member(BaseModel):
    """One run's networks."""

    method: str
    settings: dict[str, Value]
    origin: Origin
    own_method: bool = False
    """The method is a user's, and its file lies beside the card."""


class Card(Member):
    """The best run, and what all of an ensemble's runs share."""

    format: int = FORMAT
    classes: tuple[str, ...]
    backbone: BackboneSpec
    preprocessing: PixelFormat | ColumnFormat
    others: tuple[Member, ...] = ()
    weights_sha256: str = ""


def own_method_file(folder: Path, method: str) -> Path:
    # In a folder of its own, so that exporting beside the user's file cannot replace it.
    return folder / "model.methods" / f"{Path(method).name}.py"


def write_model(folder: Path, card: Card, weights: dict[str, Tensor]) -> None:
    # The card goes first, so that an export which was cut short can be repeated.
    is_ours = (folder / CARD).is_file() and b"weights_sha256" in (folder / CARD).read_bytes()
    if folder.is_file() or (not is_ours and ((folder / CARD).exists() or (folder / WEIGHTS).exists())):
        raise InputError(f"{folder} holds something that is not an exported model; choose another --out")
    stored = save({name: value.contiguous().clone() for name, value in weights.items()})
    card = card.model_copy(update={"weights_sha256": hashlib.sha256(stored).hexdigest()})
    write_whole(folder / CARD, card.model_dump_json(indent=1))
    write_whole(folder / WEIGHTS, stored)


def read_model(folder: Path) -> tuple[Card, dict[str, Tensor]]:
    if not (folder / CARD).is_file():
        raise InputError(f"{folder} is not a model: it has no {CARD}; `uda-sweep export` makes one")
    card = _read_card(folder / CARD)
    stored = (folder / WEIGHTS).read_bytes() if (folder / WEIGHTS).is_file() else b""
    if hashlib.sha256(stored).hexdigest() != card.weights_sha256:
        raise InputError(f"{folder / WEIGHTS} is missing, damaged or another model's; export it again")
    return card, load(stored)


def _read_card(path: Path) -> Card:
    try:
        written = json.loads(path.read_bytes())
        if written["format"] != FORMAT:
            raise InputError(
                f"{path} has format {written['format']}; this uda-sweep reads format {FORMAT}, so upgrade it"
            )
        return Card.model_validate(written)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or was not written by `uda-sweep export`") from None
