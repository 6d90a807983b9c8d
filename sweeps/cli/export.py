"""`export`."""

import shlex
from pathlib import Path

from sweeps.answers.exporting import export_choice
from sweeps.answers.pool import Choice, Pool, chosen_by_score
from sweeps.cli.tasks import file_name, one_task, task_numbers
from sweeps.record.schema import Run
from sweeps.record.store import KEPT_MODELS, Record
from sweeps.reports.standings import describe
from sweeps.terminal.console import console
from uda_core.errors import InputError, counted, unknown
from uda_core.export import onnx_file
from uda_core.export.card import ORACLE_WARNING
from uda_core.export.folder import DESCRIPTION


def choose_models(
    record: Record, tasks: str | None, run_id: str | None, top: int, labels: Path | None
) -> list[tuple[Pool, Choice]]:
    if tasks and run_id:
        raise InputError("a run has its own task; give --run or --tasks, not both")
    if top > 1 and run_id:
        raise InputError("an ensemble is of the best runs; give --run or --top, not both")
    if labels and (run_id or top > 1):
        raise InputError("--labels chooses the runs, so it takes no --run or --top")
    if top > KEPT_MODELS:
        raise InputError(f"--top can be at most {KEPT_MODELS}, as a sweep keeps no more models of a task")
    if labels:
        pool = Pool(record, one_task(record.plan.tasks, tasks))
        return [(pool, pool.chosen_by_labels(pool.read_labels(labels)))]
    models = [[_named_run(record, run_id)]] if run_id else _best_runs(record, tasks, top)
    return [(Pool(record, runs[0].key.task), chosen_by_score(record, runs)) for runs in models]


def export_models(
    record: Record, choices: list[tuple[Pool, Choice]], out: Path | None, *, onnx: bool
) -> None:
    if onnx:
        onnx_file.check_installed()
    if not record.outcome:
        console.print("note: the sweep has not finished, so a better run may yet come", style="yellow")
    is_single = len(choices) == 1
    while choices:
        # A pool comes to hold its runs' logits, so each is let go when its model is written.
        pool, choice = choices.pop(0)
        name = file_name(pool.task, record.plan.tasks)
        folder = out if out and is_single else (out or record.folder / "models") / name
        card = export_choice(pool, choice, folder)
        if onnx:
            onnx_file.write_onnx(folder)
        marked = f" (chosen with {counted(len(choice.labels), 'target label')})" if choice.labels else ""
        console.print(f"{pool.task.name}: {folder}{marked}", style="bold")
        for run, weight in choice.members:
            setting, score = describe(record.candidates[run.key.candidate], record.plan), record.plan.score
            is_weighted = choice.origin.members or choice.labels
            why = f"weight {weight:.2f}" if is_weighted else f"{score} {run.score(score, run.step):.3f}"
            console.print(f"  run {run.key}, {why}: {setting}")
    if record.plan.is_oracle:
        console.print(ORACLE_WARNING, style="yellow")
    flags = "--out predictions.csv"
    own_backbones = (spec.backbone and spec.backbone.is_own for spec in record.plan.inputs)
    if any(member.layers is None for member in card.members) or any(own_backbones):
        flags += " --trust-code"
    console.print(f"\n{folder / DESCRIPTION} describes the model.")
    console.print(f"To label new data:\n  uda-sweep predict {shlex.quote(str(folder))} INPUT {flags}")


def _named_run(record: Record, run_id: str) -> Run:
    finished = {str(key): run for key, run in record.runs.items() if record.is_done(run)}
    if run_id not in finished:
        raise unknown("finished run", run_id, finished or ["(none has finished)"])
    return finished[run_id]


def _best_runs(record: Record, written: str | None, top: int) -> list[list[Run]]:
    tasks = record.plan.tasks
    numbers = task_numbers(tasks, written)
    if waiting := [tasks[number].name for number in numbers if not record.best_runs(number)]:
        raise InputError(f"no run of {waiting[0]} has finished; resume the sweep, or choose with --tasks")
    if few := [tasks[number].name for number in numbers if len(record.best_runs(number)) < top]:
        raise InputError(f"fewer than {top} runs of {few[0]} have finished; lower --top, or add --seeds")
    if top == 1:
        return [[answer] for answer in map(record.answer, numbers) if answer]
    return [record.best_runs(number)[:top] for number in numbers]
