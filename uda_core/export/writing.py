"""Making a model of finished runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.torch import load, load_file
from torch import Tensor, nn

from uda_core.addons.registry import run_settings_class
from uda_core.cache import cache_file
from uda_core.datasets.tables.format import ColumnFormat
from uda_core.export.card import Card, Layer, Member, Origin, Resemblance, StoredInput, TargetRows
from uda_core.export.folder import own_method_file, write_model
from uda_core.export.layers import describe
from uda_core.export.resemblance import NearestPrototype
from uda_core.files import write_whole
from uda_core.inputs.base import Input
from uda_core.inputs.scaling import Scaler
from uda_core.methods.base import PREDICTING, TaskSize
from uda_core.methods.registry import METHODS
from uda_core.models.backbones import Backbone
from uda_core.selection import resemblance
from uda_core.selection.geometry import Geometry
from uda_core.settings import Value
from uda_core.training.checkpoint import section


@dataclass(frozen=True)
class FinishedRun:
    method: str
    own_source: bytes | None
    """The method's file, if it is a user's. It is copied, and never run."""
    settings: dict[str, Value]
    input: Input
    frozen_weights: Path | None
    """Those of the input's frozen network, if they came from the user's own files."""
    geometry: Geometry | None
    checkpoint: bytes
    origin: Origin
    weight: float


@dataclass(frozen=True)
class Conclusions:
    """What was made of the runs' predictions for the target."""

    origin: Origin
    logits: NDArray[np.floating]
    """The runs' weighted mean."""
    temperature: float
    target: TargetRows


def export_model(
    folder: Path, classes: tuple[str, ...], runs: Sequence[FinishedRun], conclusions: Conclusions
) -> Card:
    """`runs` are of one task, best first. Several make an ensemble."""
    inputs, members = list(dict.fromkeys(run.input for run in runs)), []
    measure, weights = _resemblance(runs, inputs, conclusions.logits)
    for number, kind in enumerate(inputs):
        state = _frozen_state(next(run for run in runs if run.input == kind))
        weights |= {f"inputs.{number}.network.{name}": value for name, value in state.items()}
    for number, run in enumerate(runs):
        checkpoint = load(run.checkpoint)
        state = section(checkpoint, "model")
        weights |= {f"members.{number}.{name}": state[name] for name in state if name.startswith(PREDICTING)}
        weights |= _scaler(run.input, section(checkpoint, "scaler")).state_dict(prefix=f"scalers.{number}.")
        layers, settings = (None, run.settings) if run.own_source else (_layers(run, len(classes)), {})
        known = {"method": run.method, "origin": run.origin, "weight": run.weight}
        built = {"input": inputs.index(run.input), "layers": layers, "settings": settings}
        members.append(Member.model_validate(known | built))
    stored = [StoredInput(kind=each.kind, **each.model_dump(mode="json")) for each in inputs]
    card = Card(
        classes=classes,
        origin=conclusions.origin,
        inputs=stored,
        members=members,
        temperature=conclusions.temperature,
        resemblance=measure,
        target=conclusions.target,
    )
    write_model(folder, card, weights)
    for run in runs:
        if run.own_source:
            write_whole(own_method_file(folder, run.method), run.own_source)
    return card


def _resemblance(
    runs: Sequence[FinishedRun], inputs: Sequence[Input], logits: NDArray[np.floating]
) -> tuple[Resemblance, dict[str, Tensor]]:
    spaces = {
        inputs.index(run.input): run.geometry
        for run in runs
        if run.geometry and run.input.mode in ("frozen", "table")
        # An older geometry does not say how its rows were scaled.
        if run.input.plain_scaling == "none" or run.geometry.scaling is not None
    }
    directions = [resemblance.prototypes(each) for each in spaces.values()]
    weights: dict[str, Tensor] = {}
    for (number, space), prototypes in zip(spaces.items(), directions, strict=True):
        state = NearestPrototype.state_of(space, prototypes)
        weights |= {f"resemblance.{number}.{name}": value for name, value in state.items()}
    found = (
        resemblance.by_features([*spaces.values()], directions) if spaces else resemblance.by_logits(logits)
    )
    return Resemblance(inputs=tuple(spaces), typical=resemblance.typical(found)), weights


def _frozen_state(run: FinishedRun) -> dict[str, Tensor]:
    if not run.input.has_frozen_network:
        return {}
    if run.frozen_weights:
        return load_file(run.frozen_weights)
    if name := run.input.download_weights():
        return load_file(cache_file(name))
    untrained = run.input.frozen_network(None)
    assert untrained
    return untrained.network.state_dict()


def _scaler(kind: Input, stored: dict[str, Tensor]) -> Scaler:
    columns = kind.preprocessing
    if not stored and not kind.backbone and isinstance(columns, ColumnFormat):
        # A run of record format 1.
        return Scaler.of(mean=np.array(columns.mean), scale=np.array(columns.scale))
    return Scaler(stored)


def _layers(run: FinishedRun, classes: int) -> list[Layer]:
    method_class = METHODS[run.method]
    settings = run_settings_class(method_class).parse(run.settings)
    # A description has no sizes, so any width will do.
    method = method_class(settings, Backbone(nn.Identity(), width=1), TaskSize(classes, 1, 1))
    return [*describe(method.encoder[1], "encoder.1"), *describe(method.classifier, "classifier")]
