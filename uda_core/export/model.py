"""An exported model, ready to label new data."""

import logging
import math
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from uda_core.addons.registry import run_settings_class
from uda_core.datasets.readers import Reader
from uda_core.errors import InputError, one_line
from uda_core.export import layers
from uda_core.export.assessment import Assessment, assess, labels_of, names_of
from uda_core.export.card import Member
from uda_core.export.folder import CARD, own_method_file, read_model
from uda_core.export.resemblance import NearestPrototype
from uda_core.inputs.kinds import KINDS
from uda_core.inputs.scaling import Scaler
from uda_core.methods.base import TaskSize
from uda_core.methods.own import OwnMethod
from uda_core.models.backbones import Backbone
from uda_core.selection.resemblance import UNFAMILIAR
from uda_core.training.device import best_device, in_full_precision

log = logging.getLogger(__name__)


class Model(nn.Module):
    """Loads the folder that `uda-sweep export` wrote, by default onto a GPU if there is one.

    A model of a user's method or backbone holds that code, and is loaded only with `trust_code`.
    """

    def __init__(
        self,
        folder: str | PathLike[str],
        device: str | torch.device | None = None,
        *,
        trust_code: bool = False,
    ) -> None:
        super().__init__()
        self._folder, self._trust_code = Path(folder).expanduser(), trust_code
        self.card, weights = read_model(self._folder)
        self.frozen, self.members, self.nearest = nn.ModuleList(), nn.ModuleList(), nn.ModuleDict()
        try:
            # Building draws initial weights, which must not disturb the caller's random numbers.
            with torch.random.fork_rng(devices=[]):
                self._build(weights)
        except (KeyError, RuntimeError) as error:
            raise InputError(f"the weights in {folder} do not fit its card: {one_line(error)}") from None
        self.to(device or best_device()).eval()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def classes(self) -> tuple[str, ...]:
        """In the order of the probabilities."""
        return self.card.classes

    def forward(self, *rows: Tensor) -> Tensor:
        """Class probabilities, from tensors as the model's ONNX file takes them."""
        return self.outputs(*rows)[0]

    def outputs(self, *rows: Tensor) -> tuple[Tensor, Tensor]:
        """The probabilities, and each row's resemblance to the source's classes."""
        steps = zip(self.inputs, self.frozen, rows if rows[1:] else rows * len(self.inputs), strict=True)
        return self._from_features([kind.from_tensor(each, frozen) for kind, frozen, each in steps])

    def predict(self, inputs: Any, *, probabilities: bool = False) -> pa.Table:
        """`name`, `label`, `confidence`, `resemblance` and `unfamiliar` for each row, and any `p.CLASS`.

        `inputs` is a file or folder, or else an array, a data frame, images or texts.
        """
        reader = self._reader(inputs)
        names = [each.name for each in reader.entries()]
        found, resemblances = self._run(reader, range(len(names)))
        is_unknown = np.isnan(resemblances)
        columns = {
            "name": names,
            "label": [self.classes[at] for at in found.argmax(1)],
            "confidence": found.max(1).astype(float),
            "resemblance": pa.array(resemblances.astype(float), mask=is_unknown),
            "unfamiliar": pa.array(resemblances < UNFAMILIAR, mask=is_unknown),
        }
        if probabilities:
            columns |= {
                f"p.{name}": each for name, each in zip(self.classes, found.T.astype(float), strict=True)
            }
        return pa.table(columns)

    def predict_proba(self, inputs: Any) -> NDArray[np.float32]:
        """(rows, classes)."""
        reader = self._reader(inputs)
        return self._run(reader, range(len(reader.entries())))[0]

    def evaluate(self, inputs: Any, labels: Any = None) -> Assessment:
        """On the rows that have labels. `labels` is a file, or has a class or None for each row."""
        reader = self._reader(inputs, with_labels=labels is None)
        known = labels_of(reader, self.classes, labels)
        predicted = self._run(reader, list(known))[0].argmax(1)
        names = names_of(reader)
        labelled = [(reader.content_id(row), names[row]) for row in known]
        return assess(self.card, labelled, np.array([*known.values()]), predicted, len(names))

    def _reader(self, inputs: Any, *, with_labels: bool = False) -> Reader:
        # The inputs all come from one task, so they read alike.
        kind = self.inputs[0]
        if not (isinstance(inputs, PathLike) or (isinstance(inputs, str) and kind.names_a_file(inputs))):
            return kind.wrap(inputs)
        path = Path(inputs).expanduser()
        if not path.exists():
            raise InputError(f"there is no file or folder {path}")
        reader = kind.read(path, with_labels=with_labels)
        if remarks := reader.remarks():
            log.info(f"{reader.title}: {'; '.join(remarks)}")
        return reader

    @torch.inference_mode()
    def _run(self, reader: Reader, rows: Sequence[int]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        found, device = [], self.device
        with in_full_precision():
            for batches in zip(*(kind.batches(reader, rows) for kind in self.inputs), strict=True):
                steps = zip(self.frozen, batches, strict=True)
                features = [frozen(torch.from_numpy(each).to(device)) for frozen, each in steps]
                found.append([each.cpu().numpy() for each in self._from_features(features)])
        probabilities, resemblances = map(np.concatenate, zip(*found, strict=True))
        return probabilities, resemblances

    def _from_features(self, features: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        card = self.card
        inputs = [kind.to_inputs(each) for kind, each in zip(self.inputs, features, strict=True)]
        terms = [
            math.log(member.weight) + network(inputs[member.input]).log_softmax(1)
            for member, network in zip(card.members, self.members, strict=True)
        ]
        logits = torch.stack(terms).logsumexp(0)
        resemblance = logits.amax(1) - logits.mean(1)
        if self.nearest:
            cosines = [nearest(inputs[int(number)]) for number, nearest in self.nearest.items()]
            resemblance = torch.stack(cosines).mean(0)
        typical = card.resemblance.typical if card.resemblance else math.nan
        return (logits / card.temperature).softmax(1), resemblance / typical

    def _build(self, weights: Mapping[str, Tensor]) -> None:
        self.inputs = [KINDS[one.kind].parse(one.model_dump(exclude={"kind"})) for one in self.card.inputs]
        widths = []
        for number, kind in enumerate(self.inputs):
            if kind.backbone and kind.backbone.is_own:
                self._check_trust("backbone", f"the code in {self._folder / CARD}")
            frozen = kind.stored_network(_under(f"inputs.{number}.", weights))
            self.frozen.append(frozen or nn.Identity())
            widths.append(kind.width(frozen))
        for number in self.card.resemblance.inputs if self.card.resemblance else ():
            self.nearest[str(number)] = NearestPrototype(_under(f"resemblance.{number}.", weights))
        for number, member in enumerate(self.card.members):
            own_weights = _under(f"members.{number}.", weights)
            backbone = self.inputs[member.input].trained_backbone(widths[member.input], None)
            if member.layers is None:
                network = self._own_network(member, backbone, own_weights)
            else:
                backbone.load_state_dict(_under("encoder.0.", own_weights))
                network = nn.Sequential(backbone, layers.build(member.layers, own_weights))
            self.members.append(nn.Sequential(Scaler(_under(f"scalers.{number}.", weights)), network))

    def _check_trust(self, part: str, code: object) -> None:
        if not self._trust_code:
            raise InputError(
                f"this model needs a user's {part}, so loading it runs {code}; "
                "if you trust that file, add --trust-code (in Python, trust_code=True)"
            )

    def _own_network(self, member: Member, backbone: Backbone, weights: Mapping[str, Tensor]) -> nn.Module:
        path = own_method_file(self._folder, member.method)
        self._check_trust("method", path)
        method_class = OwnMethod.read(path).load()
        settings_class = run_settings_class(method_class, to_train=False)
        # A setting that has since left uda-sweep cannot be one that the user's file declares.
        known = {name: member.settings[name] for name in member.settings.keys() & settings_class.model_fields}
        method = method_class(settings_class.parse(known), backbone, TaskSize(len(self.card.classes), 1, 1))
        nn.ModuleDict({"encoder": method.encoder, "classifier": method.classifier}).load_state_dict(weights)
        return nn.Sequential(method.encoder, method.classifier)


def _under(prefix: str, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in weights.items() if name.startswith(prefix)}
