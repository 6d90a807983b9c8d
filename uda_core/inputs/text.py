"""Texts as the features of a frozen encoder, which runs then treat as a table's columns."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn

from uda_core.cache import cache_file
from uda_core.datasets.readers import Reader
from uda_core.datasets.tables.files import table_name
from uda_core.datasets.tables.reader import TextTable
from uda_core.datasets.task import Task
from uda_core.errors import InputError
from uda_core.files import digest, file_hash, portable
from uda_core.inputs.base import BATCH
from uda_core.inputs.spec import BackboneChoice, InputSpec
from uda_core.inputs.table import TableInput
from uda_core.inputs.weights import cache_download
from uda_core.models import text
from uda_core.models.backbones import Backbone
from uda_core.models.spec import BackboneSpec, Blueprint
from uda_core.own_code import is_file_name
from uda_core.progress import tracked

log = logging.getLogger(__name__)
# Far more than the encoder's tokens can cover.
_MOST_BYTES = 32 * text.MOST_TOKENS


class TextInput(TableInput):
    kind = "text"
    cache_folder = "features"
    cache_version = 1
    tensor_name = "tokens"
    free_axes = ("rows", "length")
    has_own_tensor = True
    has_frozen_network = True
    may_be_measurements = False

    backbone: BackboneSpec

    @classmethod
    def choose(cls, task: Task, wanted: BackboneChoice) -> InputSpec | None:
        if not isinstance(task.source.reader, TextTable):
            return None
        text.check_installed()
        name = wanted.name or text.DEFAULT_ENCODER
        if is_file_name(name):
            raise InputError(f"text takes a Hugging Face encoder's name or folder as --backbone, not {name}")
        files = sorted(each for each in Path(name).expanduser().glob("*") if each.is_file())
        blueprint = Blueprint(version=digest([*map(file_hash, files)])) if files else None
        return InputSpec(
            kind=cls.kind, backbone=BackboneSpec(name=portable(name), frozen=True, blueprint=blueprint)
        )

    @property
    def cache_key(self) -> object:
        return self.kind, self.backbone.model_dump()

    @property
    def row_bytes(self) -> int:
        # The disk is checked before the encoder is built. Few give more than 1,024 features.
        return 4 * 1024

    def batches(self, reader: Reader, positions: Sequence[int]) -> Iterator[NDArray[Any]]:
        log.info(f"Extracting {self.backbone.name} features of {reader.title}: {len(positions):,} texts")
        for start in tracked(reader.title, len(positions), BATCH):
            texts = [reader.content(position)[:_MOST_BYTES] for position in positions[start : start + BATCH]]
            longest = max(map(len, texts))
            padded = (each.ljust(longest, bytes([text.PADDING])) for each in texts)
            yield np.stack([np.frombuffer(each, np.uint8) for each in padded])

    def wrap(self, rows: Any) -> Reader:
        return super().wrap([rows] if isinstance(rows, str) else rows)

    def names_a_file(self, given: str) -> bool:
        return table_name(Path(given)) is not None

    def example(self) -> Tensor:
        return torch.tensor([[1, 2, 3], [1, 2, -1]])

    def from_tensor(self, rows: Tensor, frozen: nn.Module) -> Tensor:
        return _encoder(frozen).embed(rows)

    def companion_files(self, frozen: nn.Module) -> dict[str, str]:
        return {"json": _encoder(frozen).tokenizer.to_str()}

    def tensor_manual(self) -> str:
        return "int64 (rows, tokens): ids from the tokenizer in `model.INPUT.json`, padded with -1."

    def download_weights(self) -> str:
        return cache_download(self.backbone, lambda: text.download_state(self.backbone.name))

    def frozen_network(self, weights: str | None) -> Backbone:
        assert weights
        return self.stored_network(load_file(cache_file(weights)))

    def stored_network(self, state: Mapping[str, Tensor]) -> Backbone:
        encoder = text.TextEncoder({name.removeprefix("network."): value for name, value in state.items()})
        return Backbone(encoder, encoder.width).eval()


def _encoder(frozen: nn.Module) -> text.TextEncoder:
    assert isinstance(frozen.network, text.TextEncoder)
    return frozen.network
