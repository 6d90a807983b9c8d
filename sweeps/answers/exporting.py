"""Gathering from a record what an exported model is made of."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from sweeps.answers.description import describe_model
from sweeps.answers.pool import Choice, Pool
from sweeps.record.schema import Run, columns_file, method_file, weights_file
from sweeps.record.store import KEPT_MODELS, Record
from uda_core.datasets.tables.format import ColumnFormat
from uda_core.errors import InputError
from uda_core.export.assessment import row_key
from uda_core.export.card import Card, Origin, TargetRows
from uda_core.export.folder import DESCRIPTION
from uda_core.export.writing import Conclusions, FinishedRun, export_model
from uda_core.files import write_whole
from uda_core.inputs.kinds import create_input
from uda_core.selection.labelling import MOST_PICKS


def export_choice(pool: Pool, choice: Choice, folder: Path) -> Card:
    members = [_finished(pool, *member) for member in choice.members]
    picks = pool.votes.worth_labelling(MOST_PICKS) if pool.runs[1:] else []
    copies = Counter(pool.ids)

    def keys(rows: Iterable[int]) -> tuple[str, ...]:
        return tuple(
            row_key(pool.ids[row], pool.names[row], has_copies=copies[pool.ids[row]] > 1) for row in rows
        )

    target = TargetRows(count=len(pool.ids), disputed=keys(picks), chose=keys(choice.labels))
    origin = _origin(pool.record, choice.origin).model_copy(update={"labels_used": len(choice.labels)})
    conclusions = Conclusions(origin, pool.mean_logits(choice), pool.temperature(choice), target)
    card = export_model(folder, pool.task.classes, members, conclusions)
    write_whole(folder / DESCRIPTION, describe_model(pool, choice, card, [each.input for each in members]))
    return card


def _finished(pool: Pool, run: Run, weight: float) -> FinishedRun:
    record = pool.record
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
        input=create_input(pool.input_of(run), _columns(columns_file(record.folder, task))),
        frozen_weights=weights_file(record.folder, pool.input_of(run)),
        geometry=pool.space(pool.input_of(run)),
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
