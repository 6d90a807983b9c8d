"""Gathering from a record what an exported model is made of."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from sweeps.record.schema import Run, columns_file, method_file, weights_file
from sweeps.record.store import KEPT_MODELS, Record
from uda_core.datasets.tables.format import ColumnFormat
from uda_core.errors import InputError
from uda_core.export.card import Card, Origin
from uda_core.export.writing import FinishedRun, export_model
from uda_core.inputs.kinds import create_input


def export_runs(record: Record, runs: Sequence[Run], folder: Path) -> Card:
    """`runs` are of one task, best first. Several make an ensemble, as does a combined one."""
    task = record.plan.tasks[runs[0].key.task]
    members = [_finished(record, *member) for run in runs for member in record.members(run)]
    return export_model(folder, task.classes, members, _origin(record, runs[0]))


def _finished(record: Record, run: Run, weight: float) -> FinishedRun:
    plan, setup = record.plan, record.candidates[run.key.candidate].setup
    task = plan.tasks[run.key.task]
    if not (checkpoint := record.checkpoint(run)):
        raise InputError(
            f"the weights of {run.key} are missing or damaged; "
            f"a sweep keeps those of each task's best {KEPT_MODELS} runs, and its own command redoes "
            "the best if they are lost; or choose another with --run"
        )
    _, _, version = run.commits[-1].code.partition("+")
    return FinishedRun(
        method=setup.method,
        own_source=method_file(record.folder, setup.method, version).read_bytes() if version else None,
        settings=setup.settings,
        input=create_input(setup.input_on(run.key.task), _columns(columns_file(record.folder, task))),
        frozen_weights=weights_file(record.folder, setup.input_on(run.key.task)),
        checkpoint=checkpoint,
        origin=_origin(record, run),
        weight=weight,
    )


def _origin(record: Record, run: Run) -> Origin:
    plan = record.plan
    return Origin(
        sweep=record.header.id,
        task=plan.tasks[run.key.task].name,
        run=str(run.key),
        score_name=plan.score,
        score=run.evaluations[-1].scores[plan.score],
        oracle=plan.is_oracle,
    )


def _columns(path: Path) -> ColumnFormat | None:
    try:
        return ColumnFormat.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError:
        raise InputError(f"{path} is damaged; the sweep's own command writes it again") from None
