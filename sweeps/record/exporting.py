"""A finished run as a model that stands alone."""

from pathlib import Path

from pydantic import ValidationError
from safetensors.torch import load
from torch import Tensor

from sweeps.record.entries import Run
from sweeps.record.store import KEPT_MODELS, Record
from sweeps.spaces.plan import PlannedTask
from uda_core.data.prepare import frozen_network
from uda_core.errors import InputError
from uda_core.export.card import Card, Origin, write_model
from uda_core.methods.base import PREDICTING
from uda_core.models.backbones import pixel_format
from uda_core.models.spec import TABLE, ColumnFormat, PixelFormat
from uda_core.training.checkpoint import section


def columns_file(folder: Path, source_fingerprint: str) -> Path:
    """Where a record keeps a source table's format, so that exporting needs no data."""
    return folder / "data" / f"{source_fingerprint}.columns.json"


def export_run(record: Record, run: Run, folder: Path) -> Card:
    plan, task = record.plan, record.plan.tasks[run.key.task]
    setup = record.candidates[run.key.candidate].setup
    card = Card(
        classes=task.classes,
        method=setup.method,
        settings=setup.settings,
        backbone=task.backbone,
        preprocessing=_preprocessing(record, task),
        origin=Origin(
            sweep=record.header.id,
            task=task.name,
            run=str(run.key),
            score_name=plan.score,
            score=run.evaluations[-1].scores[plan.score],
            oracle=plan.is_oracle,
        ),
    )
    weights = _predicting_weights(record, run)
    if task.backbone.frozen and task.backbone.is_timm:
        weights |= {
            f"frozen.{name}": value for name, value in frozen_network(task.backbone).state_dict().items()
        }
    write_model(folder, card, weights)
    return card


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
