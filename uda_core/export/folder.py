"""Writing and reading a model's folder."""

import hashlib
import json
from pathlib import Path

from safetensors.torch import load, save
from torch import Tensor

from uda_core.errors import InputError
from uda_core.export.card import FORMAT, Card
from uda_core.export.migrations import STEPS
from uda_core.files import formats_to_migrate, write_whole

CARD, WEIGHTS, ONNX, DESCRIPTION = "model.json", "model.safetensors", "model.onnx", "model.md"


def own_method_file(folder: Path, method: str) -> Path:
    # In a folder of its own, so that exporting beside the user's file cannot replace it.
    return folder / "model.methods" / f"{Path(method).name}.py"


def check_free(folder: Path) -> None:
    """Only an earlier model may be replaced."""
    is_ours = (folder / CARD).is_file() and b"weights_sha256" in (folder / CARD).read_bytes()
    if folder.is_file() or (
        not is_ours and any((folder / name).exists() for name in (CARD, WEIGHTS, ONNX, DESCRIPTION))
    ):
        raise InputError(f"{folder} holds something that is not an exported model; choose another --out")


def write_model(folder: Path, card: Card, weights: dict[str, Tensor]) -> None:
    check_free(folder)
    stored = save({name: value.contiguous().clone() for name, value in weights.items()})
    card = card.model_copy(update={"weights_sha256": hashlib.sha256(stored).hexdigest()})
    # These would describe the model that is being replaced.
    for name in (ONNX, DESCRIPTION):
        (folder / name).unlink(missing_ok=True)
    # The card goes first, so that an export which was cut short is known as ours and can be repeated.
    write_whole(folder / CARD, card.model_dump_json(indent=1))
    write_whole(folder / WEIGHTS, stored)


def read_model(folder: Path) -> tuple[Card, dict[str, Tensor]]:
    """In today's format, whichever format the files have."""
    path = folder / CARD
    if not path.is_file():
        raise InputError(f"{folder} is not a model: it has no {CARD}; `uda-sweep export` makes one")
    try:
        card = json.loads(path.read_bytes())
        older = formats_to_migrate(folder, card["format"], FORMAT)
        weights = _read_weights(folder / WEIGHTS, card["weights_sha256"])
        for number in older:
            card, weights = STEPS[number](card, weights)
        return Card.model_validate(card), weights
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or was not written by `uda-sweep export`") from None


def _read_weights(path: Path, checksum: str) -> dict[str, Tensor]:
    stored = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(stored).hexdigest() != checksum:
        raise InputError(f"{path} is missing, damaged or another model's; export it again")
    return load(stored)
