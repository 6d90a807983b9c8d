"""`export`."""

import re
import shlex
from pathlib import Path

from sweeps.cli.terminal import console
from sweeps.record.entries import Run
from sweeps.record.exporting import export_run
from sweeps.record.store import Record
from sweeps.reports.standings import describe
from uda_core.data.dataset import written_tasks
from uda_core.errors import InputError, unknown
from uda_core.export.card import ORACLE_WARNING


def export_models(record: Record, tasks: str | None, run_id: str | None, out: Path | None) -> None:
    if tasks and run_id:
        raise InputError("a run has its own task; give --run or --tasks, not both")
    runs = [_named_run(record, run_id)] if run_id else _best_runs(record, tasks)
    if not record.outcome:
        console.print("note: the sweep has not finished, so a better run may yet come", style="yellow")
    for run in runs:
        task, candidate = record.plan.tasks[run.key.task], record.candidates[run.key.candidate]
        name = re.sub(r"[^\w.-]+", "_", task.name.replace("->", "-"))
        folder = out if out and len(runs) == 1 else (out or record.folder / "models") / name
        origin = export_run(record, run, folder).origin
        console.print(f"{task.name}: {folder}", style="bold")
        console.print(
            f"  run {origin.run}, {origin.score_name} {origin.score:.3f}: {describe(candidate, record.plan)}"
        )
    if record.plan.is_oracle:
        console.print(ORACLE_WARNING, style="yellow")
    console.print(
        f"\nTo label new data:\n  uda-sweep predict {shlex.quote(str(folder))} INPUT --out predictions.csv"
    )


def _named_run(record: Record, run_id: str) -> Run:
    finished = {str(key): run for key, run in record.runs.items() if record.is_done(run)}
    if run_id not in finished:
        raise unknown("finished run", run_id, finished or ["(none has finished)"])
    return finished[run_id]


def _best_runs(record: Record, written: str | None) -> list[Run]:
    tasks = record.plan.tasks
    numbers = list(range(len(tasks)))
    if written:
        known = {
            name.lower(): number for number in numbers for name in (tasks[number].name, tasks[number].short)
        }
        names = ["->".join(pair) for pair in written_tasks(written)]
        if strange := [name for name in names if name.lower() not in known]:
            raise unknown("task", strange[0], [task.name for task in tasks])
        numbers = list(dict.fromkeys(known[name.lower()] for name in names))
    if waiting := [tasks[number].name for number in numbers if not record.best_runs(number)]:
        raise InputError(f"no run of {waiting[0]} has finished; resume the sweep, or choose with --tasks")
    return [record.best_runs(number)[0] for number in numbers]
