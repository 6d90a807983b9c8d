"""An exported model, ready to label images or the rows of a table."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor, nn

from uda_core.data.augment import to_inputs
from uda_core.data.decoding import BATCH, decoded_batches
from uda_core.data.discovery import finder_for
from uda_core.data.folders import IMAGE_SUFFIXES, folder_entries
from uda_core.data.lists import list_entries
from uda_core.data.prepare import frozen_features
from uda_core.data.sources import Entry, FileSource, Source
from uda_core.data.tables.files import TABLE_SUFFIXES
from uda_core.data.tables.source import TableSource
from uda_core.errors import InputError, one_line
from uda_core.export.card import Member, own_method_file, read_model
from uda_core.methods.base import Method, TaskSize
from uda_core.methods.own import OwnMethod
from uda_core.methods.registry import find_method
from uda_core.models.backbones import Backbone, build_backbone, check_backbone
from uda_core.models.spec import ColumnFormat, PixelFormat
from uda_core.training.machine import best_device


class Model:
    def __init__(
        self,
        folder: str | PathLike[str],
        device: str | torch.device | None = None,
        *,
        trust_code: bool = False,
    ) -> None:
        """`folder` is what `uda-sweep export` wrote. `trust_code` lets a user's method in it be run."""
        self._folder, self._trust_code = Path(folder).expanduser(), trust_code
        self.card, weights = read_model(self._folder)
        self.device = torch.device(device) if device else best_device()
        # Building draws initial weights, which must not disturb the caller's random numbers.
        with torch.random.fork_rng(devices=[]):
            self._members, self._networks = self._build()
        try:
            self._networks.load_state_dict(weights)
        except RuntimeError as error:
            raise InputError(f"the weights in {folder} do not fit its settings: {one_line(error)}") from None
        self._networks.to(self.device).eval()

    @torch.inference_mode()
    def predict(self, inputs: str | PathLike[str]) -> pa.Table:
        """`name`, `label` and `confidence` for an image, a folder or list of them, or each row of a table."""
        path, preprocessing = Path(inputs).expanduser(), self.card.preprocessing
        if not path.exists():
            raise InputError(f"there is no file or folder {path}")
        source, batches = (
            self._rows(path, preprocessing)
            if isinstance(preprocessing, ColumnFormat)
            else self._images(path, preprocessing)
        )
        labels, confidences = [], []
        for batch in batches:
            opinions = [each["classifier"](each["encoder"](batch)).softmax(1) for each in self._members]
            confidence, numbers = torch.stack(opinions).mean(0).max(1)
            labels += [self.card.classes[number] for number in numbers.tolist()]
            confidences += confidence.tolist()
        names = [entry.name for entry in source.entries()]
        return pa.table({"name": names, "label": labels, "confidence": confidences})

    def _build(self) -> tuple[list[nn.ModuleDict], nn.ModuleDict]:
        """Each run's networks, and all networks under the names of their weights."""
        card, frozen, width = self.card, {}, None
        if isinstance(card.preprocessing, ColumnFormat):
            width = card.preprocessing.width
        else:
            check_backbone(card.backbone)
            if card.backbone.frozen:
                backbone = build_backbone(card.backbone, None)
                frozen, width = {"frozen": backbone.network}, backbone.width
        members = [self._build_member(member, width) for member in (card, *card.others)]
        return members, nn.ModuleDict({**frozen, **members[0], "others": nn.ModuleList(members[1:])})

    def _build_member(self, member: Member, feature_width: int | None) -> nn.ModuleDict:
        card, method_class = self.card, self._method_class(member)
        backbone = (
            Backbone(nn.Identity(), feature_width) if feature_width else build_backbone(card.backbone, None)
        )
        settings = method_class.settings_class.parse(member.settings)
        method = method_class(settings, backbone, TaskSize(len(card.classes), 1, 1), torch.device("cpu"))
        return nn.ModuleDict({"encoder": method.encoder, "classifier": method.classifier})

    def _method_class(self, member: Member) -> type[Method[Any]]:
        if not member.own_method:
            return find_method(member.method)
        path = own_method_file(self._folder, member.method)
        if not self._trust_code:
            raise InputError(
                f"this model needs a user's method, so loading it runs {path}; "
                "if you trust that file, add --trust-code (in Python, trust_code=True)"
            )
        return OwnMethod.read(path).load()

    def _rows(self, path: Path, columns: ColumnFormat) -> tuple[Source, Iterator[Tensor]]:
        if path.suffix.lower() not in TABLE_SUFFIXES or path.is_dir():
            raise InputError(f"this model takes a feature table ({', '.join(TABLE_SUFFIXES)}), not {path}")
        table = TableSource.read(path, columns)
        rows = torch.from_numpy(columns.standardised(table.values))
        return table, (batch.to(self.device) for batch in rows.split(BATCH))

    def _images(self, path: Path, pixels: PixelFormat) -> tuple[Source, Iterator[Tensor]]:
        source = _image_source(path)
        stored = decoded_batches(source, range(len(source.entries())), pixels, "Labelling")
        batches = (to_inputs(torch.from_numpy(batch).to(self.device), pixels) for batch in stored)
        if self.card.backbone.frozen:
            return source, (frozen_features(self._networks["frozen"], batch).float() for batch in batches)
        return source, batches


def _image_source(path: Path) -> FileSource:
    if path.is_dir():
        return FileSource(path.name, path, folder_entries(path))
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return FileSource(path.name, path.parent, [Entry(path.name, None)])
    if path.suffix.lower() == ".txt":
        finder = finder_for(path.absolute())
        return FileSource(path.stem, finder.root, list_entries(path, finder))
    raise InputError(f"this model takes an image, a folder of them or a .txt list of them, not {path}")
