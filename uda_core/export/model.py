"""An exported model, ready to label new data."""

import logging
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import pyarrow as pa
import torch
from torch import Tensor, nn

from uda_core.addons.registry import run_settings_class
from uda_core.datasets.readers import Reader
from uda_core.errors import InputError, one_line
from uda_core.export import layers
from uda_core.export.card import Member
from uda_core.export.folder import CARD, own_method_file, read_model
from uda_core.inputs.kinds import KINDS
from uda_core.inputs.scaling import Scaler
from uda_core.methods.base import TaskSize
from uda_core.methods.own import OwnMethod
from uda_core.models.backbones import Backbone
from uda_core.training.device import best_device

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
        self.frozen, self.members = nn.ModuleList(), nn.ModuleList()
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

    def forward(self, *batches: Tensor) -> Tensor:
        """Class probabilities, from the same rows as each of the model's inputs batches them."""
        steps = zip(self._inputs, self.frozen, batches, strict=True)
        inputs = [kind.to_inputs(frozen(batch)) for kind, frozen, batch in steps]
        members = zip(self.card.members, self.members, strict=True)
        terms = [member.weight * network(inputs[member.input]).softmax(1) for member, network in members]
        return torch.stack(terms).sum(0) / sum(member.weight for member in self.card.members)

    def predict(self, inputs: str | PathLike[str]) -> pa.Table:
        """`name`, `label` and `confidence` for an image, a folder or list of them, or each row of a table."""
        path = Path(inputs).expanduser()
        if not path.exists():
            raise InputError(f"there is no file or folder {path}")
        # The inputs all come from one task, so they read files alike.
        reader = self._inputs[0].read(path)
        if remarks := reader.remarks():
            log.info(f"{reader.title}: {'; '.join(remarks)}")
        confidences, numbers = self.probabilities(reader).max(1)
        names, labels = (
            [each.name for each in reader.entries()],
            [self.card.classes[at] for at in numbers.tolist()],
        )
        return pa.table({"name": names, "label": labels, "confidence": confidences.tolist()})

    @torch.inference_mode()
    def probabilities(self, reader: Reader) -> Tensor:
        """(rows, classes), on the CPU."""
        rows, device = range(len(reader.entries())), self.device
        batches = zip(*(kind.batches(reader, rows) for kind in self._inputs), strict=True)
        return torch.cat(
            [self(*(torch.from_numpy(one).to(device) for one in each)).cpu() for each in batches]
        )

    def _build(self, weights: Mapping[str, Tensor]) -> None:
        self._inputs = [KINDS[one.kind].parse(one.model_dump(exclude={"kind"})) for one in self.card.inputs]
        widths = []
        for number, kind in enumerate(self._inputs):
            if kind.backbone and kind.backbone.is_own:
                self._check_trust("backbone", f"the code in {self._folder / CARD}")
            frozen = kind.stored_network(_under(f"inputs.{number}.", weights))
            self.frozen.append(frozen or nn.Identity())
            widths.append(kind.width(frozen))
        for number, member in enumerate(self.card.members):
            own_weights = _under(f"members.{number}.", weights)
            backbone = self._inputs[member.input].trained_backbone(widths[member.input], None)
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
