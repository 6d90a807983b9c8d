"""`select`."""

import shlex

from sweeps.cli.tasks import task_numbers
from sweeps.record.store import Record
from sweeps.reports.results import Results
from sweeps.reports.selection import Pick, Replay
from sweeps.reports.standings import describe
from sweeps.reports.tables import partly_labelled
from sweeps.terminal.console import console
from sweeps.terminal.summary import columns, show
from uda_core.errors import InputError, counted, unknown
from uda_core.selection.scores import SCORES


def show_selection(record: Record, tasks: str | None, score: str | None) -> None:
    if score is not None and score not in SCORES:
        raise unknown("label-free score", score, SCORES)
    replay, plan = Replay(Results(record)), record.plan
    if not any(map(record.is_done, record.runs.values())):
        raise InputError(f"no run of {record.folder} has finished")
    pools = {
        plan.tasks[number].name: ("run", replay.finished(number))
        for number in task_numbers(plan.tasks, tasks)
    }
    if not tasks and any(len(each.runs) > 1 for each in replay.finished()):
        pools["all tasks and seeds"] = ("candidate", replay.finished())

    kept = None
    for title, (noun, pool) in ((title, found) for title, found in pools.items() if found[1]):
        console.print(f"{title}: {counted(len(pool), 'finished ' + noun)}", style="bold")
        picks = {
            name: replay.pick(pool, name) for name in ([score] if score else replay.scores(pool[0].runs[0]))
        }
        marks = {plan.score: " *"}
        rows = [(name + marks.get(name, ""), *_cells(pick, record)) for name, pick in picks.items()]
        show(columns(rows, ("score", "value", "accuracy", "regret", noun, ""), numbers=(1, 2, 3)))
        console.print()
        run = picks[score].chosen.runs[0].run if score and noun == "run" else None
        if run and record.checkpoint_file(run).exists():
            kept = run.key
    if not score and not plan.is_oracle:
        console.print(
            "* is the sweep's own score. Choosing a score by its regret is choosing by target labels.",
            style="dim",
        )
    for note in partly_labelled(replay.results):
        console.print(note, style="dim")
    if plan.rungs:
        console.print(f"Candidates that {plan.score} stopped early take no part.", style="dim")
    if plan.leaders and "all tasks and seeds" in pools:
        console.print("Candidates are compared without the seed that confirmed the leaders.", style="dim")
    if kept:
        console.print(f"To export a run:\n  uda-sweep export {shlex.quote(str(record.folder))} --run {kept}")


def _cells(pick: Pick, record: Record) -> tuple[str, ...]:
    chosen = pick.chosen
    return (
        f"{pick.score:.3f}",
        "-" if chosen.accuracy is None else f"{chosen.accuracy:.1f}%",
        "-" if pick.regret is None else f"{pick.regret:.1f}",
        str(chosen.runs[0].run.key if len(chosen.runs) == 1 else chosen.candidate.number),
        describe(chosen.candidate, record.plan),
    )
