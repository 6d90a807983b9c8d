"""`label`, and `select --labels`."""

import shlex
from pathlib import Path

from sweeps.answers.pool import MOST_CLASSES_NAMED, Choice, Pool
from sweeps.cli.tasks import file_name, one_task
from sweeps.record.store import Record
from sweeps.reports.standings import describe
from sweeps.terminal.console import console
from sweeps.terminal.summary import columns, show
from uda_core.datasets.label_files import OTHER, append_rows, read_labels
from uda_core.errors import InputError, counted, some_of
from uda_core.files import digest
from uda_core.selection.labelling import MOST_PICKS


def list_rows(record: Record, tasks: str | None, count: int, out: Path | None, *, at_random: bool) -> None:
    """Make the file hold the first `count` rows of one order, keeping whatever it already has."""
    pool, plan = Pool(record, one_task(record.plan.tasks, tasks)), record.plan
    if not at_random and not pool.runs[1:]:
        raise InputError("one finished run leaves nothing to choose; --random lists rows for measuring it")
    if not at_random and count > MOST_PICKS:
        raise InputError(f"--rows can be at most {MOST_PICKS}, or any number with --random")
    name = file_name(pool.task, plan.tasks)
    stem = ("to_check" if at_random else "to_label") + (f"-{name}" if plan.tasks[1:] else "")
    path = out or record.folder / f"{stem}.csv"
    if path.suffix.lower() != ".csv":
        raise InputError(f"--out should name a .csv file, not {path}")
    if at_random:
        # Not the stored order, in which the other list breaks its ties.
        rows = sorted(range(len(pool.names)), key=lambda row: digest("check", pool.ids[row], row))[:count]
    else:
        rows = pool.votes.worth_labelling(count)
    listed = read_labels(path, pool.names, pool.task.classes) if path.exists() else {}
    if new := [pool.names[row] for row in rows if row not in listed]:
        append_rows(path, new)
    kept = f", and keeps the {len(listed):,} that it had" if listed else ""
    console.print(f"{path} has {counted(len(new), 'new row')} to label{kept}.", style="bold")
    console.print(f"Fill in `label` with one of: {some_of(pool.task.classes, MOST_CLASSES_NAMED)}")
    console.print(f"Write `{OTHER}` for a row that is none of them.")
    if at_random:
        model = shlex.quote(str(record.folder / "models" / name))
        console.print("Label them all, as skipping hard ones would flatter the model. Then, to measure it:")
        console.print(f"  uda-sweep evaluate {model} TARGET --labels {shlex.quote(str(path))}")
    else:
        console.print("The first rows matter most, and any may stay blank. Then, to choose again:")
        console.print(f"  {_export_command(pool, path)}")


def show_labelled_choice(record: Record, tasks: str | None, path: Path) -> None:
    pool = Pool(record, one_task(record.plan.tasks, tasks))
    labels = pool.read_labels(path)
    choice = pool.chosen_by_labels(labels)

    def right(answer: Choice) -> str:
        predicted = pool.mean_logits(answer).argmax(1)
        return f"{sum(predicted[row] == number for row, number in labels.items())} of {len(labels)}"

    console.print(f"{pool.task.name}: chosen with {counted(len(labels), 'target label')}", style="bold")
    members = [
        (str(run.key), f"{weight:.2f}", describe(record.candidates[run.key.candidate], record.plan))
        for run, weight in choice.members
    ]
    show(columns(members, ("run", "weight", ""), numbers=(1,)))
    answers = {"this choice": choice, "the choice without labels": pool.answer}
    if pool.baseline:
        answers["source-only"] = Choice([(pool.baseline, 1)], pool.baseline)
    console.print()
    show(columns([(name, right(each)) for name, each in answers.items()], ("", "right"), numbers=(1,)))
    console.print("These rows made the choice, so the counts are no measure of accuracy.", style="dim")
    console.print(f"To export it:\n  {_export_command(pool, path)}")


def _export_command(pool: Pool, labels: Path) -> str:
    task = ["--tasks", ":".join(pool.task.name.rsplit("->", 1))] if pool.record.plan.tasks[1:] else []
    return shlex.join(["uda-sweep", "export", str(pool.record.folder), *task, "--labels", str(labels)])
