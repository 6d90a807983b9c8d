"""What a kind of input must do. Preparing, training and predicting all go through these methods.

    read -> batches -> frozen_network -> [the cache] -> a scaler -> to_inputs -> trained_backbone -> a method

Preparing does the steps before the cache, and training those after it. An exported model does them all.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from uda_core.datasets.readers import Reader
from uda_core.datasets.tables.format import ColumnFormat
from uda_core.datasets.task import Task
from uda_core.inputs.spec import BackboneChoice, InputSpec, Mode
from uda_core.models.backbones import Backbone
from uda_core.models.spec import BackboneSpec
from uda_core.settings import ColumnScaling, Settings, Strict
from uda_core.uploads import upload

BATCH = 32
"""Rows that are read at a time."""
Extractor = Callable[[NDArray[Any]], NDArray[Any]]
"""Runs a frozen network on one batch."""


class Input(Strict, ABC):
    """The defaults suit rows of features. An exported model stores the fields."""

    kind: ClassVar[str]
    cache_folder: ClassVar[str]
    cache_version: ClassVar[int]
    """Raise it whenever the kind's rows would come out differently."""
    rows_at_once: ClassVar[int] = 256
    """In evaluation: few enough to stay in the processor's caches."""
    tensor_name: ClassVar[str]
    free_axes: ClassVar[tuple[str, ...]] = ("rows",)
    """The name of an ONNX file's input, and of its first axes, which may have any size."""
    has_own_tensor: ClassVar[bool] = False
    """Whether two inputs of this kind need different tensors for the same rows."""
    has_frozen_network: ClassVar[bool] = False
    may_be_measurements: ClassVar[bool] = False
    """Its columns may be a few measurements, which the score treats differently from learned features."""
    plain_scaling: ClassVar[ColumnScaling] = "none"
    """The scaling under which distances between its rows mean something."""

    backbone: BackboneSpec | None = None
    preprocessing: Strict

    @classmethod
    @abstractmethod
    def choose(cls, task: Task, wanted: BackboneChoice) -> InputSpec | None:
        """None if the task or the backbone needs another kind."""

    @classmethod
    @abstractmethod
    def create(cls, spec: InputSpec, columns: ColumnFormat | None) -> Self:
        """`columns` are the source's, if it is a table."""

    @property
    @abstractmethod
    def mode(self) -> Mode: ...

    @property
    def cache_key(self) -> object:
        """All that decides the cached rows, apart from the data."""
        return self.kind, self.model_dump(mode="json")

    @property
    @abstractmethod
    def row_bytes(self) -> int:
        """The most that a cached row takes."""

    @abstractmethod
    def read(self, path: Path, *, with_labels: bool = False) -> Reader:
        """What a user gave an exported model."""

    @abstractmethod
    def wrap(self, rows: Any) -> Reader:
        """The same for rows that are in memory."""

    def names_a_file(self, given: str) -> bool:
        return True

    @abstractmethod
    def example(self) -> Tensor:
        """Two rows as a model's `forward` and its ONNX file take them."""

    @abstractmethod
    def from_tensor(self, rows: Tensor, frozen: nn.Module) -> Tensor:
        """Such rows as they would be cached, through operations that ONNX has."""

    def companion_files(self, frozen: nn.Module) -> dict[str, str]:
        """What the caller of an ONNX file needs besides, by a name's ending."""
        return {}

    @abstractmethod
    def tensor_manual(self) -> str:
        """What such rows hold, for the model's card."""

    @abstractmethod
    def batches(self, reader: Reader, positions: Sequence[int]) -> Iterator[NDArray[Any]]:
        """The rows at `positions` as arrays, `BATCH` at a time."""

    def download_weights(self) -> str | None:
        """Put the backbone's pretrained weights in the cache, if it has any, and return their name there."""
        return None

    def frozen_network(self, weights: str | None) -> Backbone | None:
        """What turns batches into cached rows. None if they are cached as they are."""
        return None

    def stored_network(self, state: Mapping[str, Tensor]) -> Backbone | None:
        """The frozen network, from the state that an exported model holds."""
        if network := self.frozen_network(None):
            network.load_state_dict(state)
        return network

    def width(self, frozen: Backbone | None) -> int:
        """How many features a cached row has, given the frozen network. 0 if rows are not features."""
        return frozen.width if frozen else 0

    def to_inputs(self, rows: Tensor) -> Tensor:
        """Cached rows as the trained network takes them."""
        return rows.float()

    def augment(self, rows: Tensor, settings: Settings, random: torch.Generator) -> Tensor:
        """Like `to_inputs`, with the random changes of training."""
        return self.to_inputs(rows)

    def augment_harder(self, rows: Tensor, settings: Settings, random: torch.Generator) -> Tensor:
        """Like `augment`, with larger changes. Features lose half their columns."""
        return 2 * rows.float() * upload(torch.rand(rows.shape, generator=random).round_(), rows.device)

    def trained_backbone(self, width: int, weights: str | None) -> Backbone:
        """The start of a method's encoder. Rows of `width` features need no layers here."""
        return Backbone(nn.Identity(), width)

    @property
    def knows_words(self) -> bool:
        return False

    def name_directions(self, classes: Sequence[str]) -> NDArray[Any]:
        """If it knows words: a row for each class, whose product with that class's cached rows is largest."""
        raise NotImplementedError

    def for_geometry(self) -> "Input | None":
        """An input whose frozen network shows which cached rows are alike. None if the rows show it."""
        return None


def tensor_names(inputs: Sequence[Input]) -> dict[str, Input]:
    """The inputs of a model's ONNX file. Backbones share one, but each encoder has its own tokens."""
    if inputs[0].has_own_tensor:
        return {f"{each.tensor_name}{place}": each for place, each in enumerate(inputs)}
    return {inputs[0].tensor_name: inputs[0]}
