"""`export`."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from sweeps.record.exporting import export_runs
from sweeps.record.schema import Run
from sweeps.record.store import KEPT_MODELS, Record
from sweeps.reports.standings import describe
from sweeps.spaces.definition import PlannedTask
from sweeps.terminal.console import console
from uda_core.datasets.task import written_tasks
from uda_core.errors import InputError, unknown
from uda_core.export.card import ORACLE_WARNING
from uda_core.files import digest

_LONGEST_NAME = 255


def export_models(record: Record, tasks: str | None, run_id: str | None, top: int, out: Path | None) -> None:
    if tasks and run_id:
        raise InputError("a run has its own task; give --run or --tasks, not both")
    if top > 1 and run_id:
        raise InputError("an ensemble is of the best runs; give --run or --top, not both")
    if top > KEPT_MODELS:
        raise InputError(f"--top can be at most {KEPT_MODELS}, as a sweep keeps no more models of a task")
    models = [[_named_run(record, run_id)]] if run_id else _best_runs(record, tasks, top)
    if not record.outcome:
        console.print("note: the sweep has not finished, so a better run may yet come", style="yellow")
    for runs in models:
        task = record.plan.tasks[runs[0].key.task]
        name = _folder_name(task, record.plan.tasks)
        folder = out if out and len(models) == 1 else (out or record.folder / "models") / name
        card = export_runs(record, runs, folder)
        console.print(f"{task.name}: {folder}", style="bold")
        for run, weight in (member for each in runs for member in record.members(each)):
            setting, score = describe(record.candidates[run.key.candidate], record.plan), record.plan.score
            why = f"weight {weight:.2f}" if runs[0].members else f"{score} {run.score(score, run.step):.3f}"
            console.print(f"  run {run.key}, {why}: {setting}")
    if record.plan.is_oracle:
        console.print(ORACLE_WARNING, style="yellow")
    flags = "--out predictions.csv"
    own_backbones = (spec.backbone and spec.backbone.is_own for spec in record.plan.inputs)
    if any(member.layers is None for member in card.members) or any(own_backbones):
        flags += " --trust-code"
    console.print(f"\nTo label new data:\n  uda-sweep predict {shlex.quote(str(folder))} INPUT {flags}")


def _folder_name(task: PlannedTask, tasks: Sequence[PlannedTask]) -> str:
    """`SOURCE-TARGET`. If that is too long for a folder or is another task's too, its start and a hash."""

    def usual(each: PlannedTask) -> str:
        return re.sub(r"[^\w.-]+", "_", each.name.replace("->", "-"))

    name = usual(task)
    # Some disks ignore case.
    is_shared = sum(usual(each).casefold() == name.casefold() for each in tasks) > 1
    if is_shared or len(name.encode()) > _LONGEST_NAME:
        return f"{name[: _LONGEST_NAME // 5]}-{digest(task.name)[:8]}"
    return name


def _named_run(record: Record, run_id: str) -> Run:
    finished = {str(key): run for key, run in record.runs.items() if record.is_done(run)}
    if run_id not in finished:
        raise unknown("finished run", run_id, finished or ["(none has finished)"])
    return finished[run_id]


def _best_runs(record: Record, written: str | None, top: int) -> list[list[Run]]:
    tasks = record.plan.tasks
    numbers = list(range(len(tasks)))
    if written:
        known = {
            name.lower(): number for number in numbers for name in (tasks[number].name, tasks[number].short)
        }
        known |= {tasks[number].name: number for number in numbers}
        sides = [side for task in tasks for side in task.name.split("->")]
        names = [f"{'+'.join(sources)}->{target}" for sources, target in written_tasks(written, sides)]
        names = [name if name in known else name.lower() for name in names]
        if strange := [name for name in names if name not in known]:
            raise unknown("task", strange[0], [task.name for task in tasks])
        numbers = list(dict.fromkeys(known[name] for name in names))
    if waiting := [tasks[number].name for number in numbers if not record.best_runs(number)]:
        raise InputError(f"no run of {waiting[0]} has finished; resume the sweep, or choose with --tasks")
    if few := [tasks[number].name for number in numbers if len(record.best_runs(number)) < top]:
        raise InputError(f"fewer than {top} runs of {few[0]} have finished; lower --top, or add --seeds")
    if top == 1:
        return [[answer] for answer in map(record.answer, numbers) if answer]
    return [record.best_runs(number)[:top] for number in numbers]
