"""Finished runs as a model that stands alone."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError
from safetensors.torch import load
from torch import Tensor

from sweeps.record.entries import Run
from sweeps.record.store import KEPT_MODELS, Record
from sweeps.spaces.plan import PlannedTask
from uda_core.data.prepare import frozen_network
from uda_core.errors import InputError
from uda_core.export.card import Card, Member, Origin, own_method_file, write_model
from uda_core.files import write_whole
from uda_core.methods.base import PREDICTING
from uda_core.models.backbones import pixel_format
from uda_core.models.spec import TABLE, ColumnFormat, PixelFormat
from uda_core.training.checkpoint import section


def columns_file(folder: Path, source_fingerprint: str) -> Path:
    """Where a record keeps a source table's format, so that exporting needs no data."""
    return folder / "data" / f"{source_fingerprint}.columns.json"


def method_file(folder: Path, name: str, fingerprint: str) -> Path:
    """Where a record keeps a user's method as it was. It is never run from there."""
    return folder / "methods" / f"{name}-{fingerprint}.py"


def export_runs(record: Record, runs: Sequence[Run], folder: Path) -> Card:
    """One task's runs, best first. Several make an ensemble."""
    task = record.plan.tasks[runs[0].key.task]
    first, *others = members = [_member(record, run) for run in runs]
    card = Card(
        **dict(first),
        classes=task.classes,
        backbone=task.backbone,
        preprocessing=_preprocessing(record, task),
        others=tuple(others),
    )
    weights = _predicting_weights(record, runs[0])
    for number, run in enumerate(runs[1:]):
        weights |= {
            f"others.{number}.{name}": value for name, value in _predicting_weights(record, run).items()
        }
    if task.backbone.frozen and task.backbone.is_timm:
        weights |= {
            f"frozen.{name}": value for name, value in frozen_network(task.backbone).state_dict().items()
        }
    sources = {
        member.method: method_file(record.folder, member.method, _own_fingerprint(run)).read_bytes()
        for member, run in zip(members, runs, strict=True)
        if member.own_method
    }
    write_model(folder, card, weights)
    for name, source in sources.items():
        write_whole(own_method_file(folder, name), source)
    return card


def _own_fingerprint(run: Run) -> str:
    """Of the user's method that ended the run. Empty for a shipped one."""
    return run.stretches[-1].code.partition("+")[2]


def _member(record: Record, run: Run) -> Member:
    plan, setup = record.plan, record.candidates[run.key.candidate].setup
    origin = Origin(
        sweep=record.header.id,
        task=plan.tasks[run.key.task].name,
        run=str(run.key),
        score_name=plan.score,
        score=run.evaluations[-1].scores[plan.score],
        oracle=plan.is_oracle,
    )
    return Member(
        method=setup.method, settings=setup.settings, origin=origin, own_method=bool(_own_fingerprint(run))
    )


def _preprocessing(record: Record, task: PlannedTask) -> PixelFormat | ColumnFormat:
    if task.backbone != TABLE:
        return pixel_format(task.backbone)
    path = columns_file(record.folder, task.source_data)
    try:
        return ColumnFormat.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise InputError(f"{path} is missing or damaged; the sweep's own command writes it again") from None


def _predicting_weights(record: Record, run: Run) -> dict[str, Tensor]:
    if not (checkpoint := record.checkpoint(run)):
        raise InputError(
            f"the weights of {run.key} are missing or damaged; "
            f"a sweep keeps those of each task's best {KEPT_MODELS} runs, so choose another with --run"
        )
    state = section(load(checkpoint), "model")
    return {name: value for name, value in state.items() if name.startswith(PREDICTING)}
