"""What the terminal says before and after a sweep."""

import shlex
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from rich.table import Table
from rich.text import Text

from sweeps.answers.findings import answered_tasks, findings_of
from sweeps.events import PlanMade
from sweeps.record.schema import LOCK
from sweeps.record.store import Record
from sweeps.reports.comparison import Comparison
from sweeps.reports.effects import Effects
from sweeps.reports.ranges import search_answer
from sweeps.reports.remarks import remarks
from sweeps.reports.results import Results
from sweeps.reports.standings import (
    CandidateResult,
    brief,
    candidate_result,
    confirmations,
    describe,
    ranking,
    rerun_command,
)
from sweeps.reports.tables import ARM, AVERAGE_COLUMN, TableColumn, TextRow, arm_table, partly_labelled
from sweeps.spaces.plan import Plan
from sweeps.terminal.console import console, duration
from uda_core.errors import counted, some_of
from uda_core.files import is_locked

_LEADERS = 5
_MOST_TASKS_SHOWN = 2
_MOST_FAILURES_SHOWN = 3


def columns(
    rows: Iterable[Sequence[str]], header: Sequence[str] = (), *, numbers: Sequence[int] = ()
) -> Table:
    """Aligned plain text. `numbers` are the columns to align right."""
    table = Table(*header, box=None, show_header=bool(header), header_style="bold", pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    for position, column in enumerate(table.columns):
        column.overflow, column.justify = "fold", "right" if position in numbers else "left"
    return table


def show(table: Table) -> None:
    if console.is_terminal:
        console.print(table, soft_wrap=False)
        return
    for line in console.render_lines(table, pad=False):
        console.print("".join(segment.text for segment in line).rstrip())


def show_plan(made: PlanMade, *, in_full: bool) -> None:
    plan = made.plan
    console.print(f"{plan.presentation.space}: {plan.protocol}", style="bold")
    lines = [*made.domains.items(), ("tasks", ", ".join(task.name for task in plan.tasks))]
    for arm in plan.arms if in_full or len(plan.arms) == 1 else ():
        fixed = [f"{name}={brief(value)}" for name, value in arm.setup.overrides.items() if name != "steps"]
        searched = [f"{name} {axis}" for name, axis in arm.axes.items()]
        length = f"{arm.setup.steps:,} steps of {arm.setup.method}"
        lines.append((arm.name, ", ".join([length, *fixed, *searched])))
    if not plan.searched_arms:
        runs = len(plan.arms) * len(plan.tasks) * plan.seeds
        sizes = map(
            counted, (len(plan.arms), len(plan.tasks), plan.seeds), ("arm", "task", "seed"), strict=True
        )
        lines.append(("grid", f"{' × '.join(sizes)} = {counted(runs, 'run')}"))
    else:
        each = "" if plan.lone_search else f" for each of {counted(len(plan.searched_arms), 'arm')}"
        most = max(arm.candidates(plan.samples) for arm in plan.searched_arms)
        judged = f"by {plan.score} on {counted(plan.search_seeds, 'seed')}"
        lines.append(("search", f"{counted(most, 'candidate')}{each}, judged {judged}"))
        if plan.rungs:
            rungs = " and ".join(f"{share:.0%}" for share in plan.rungs)
            lines.append(("stopping", f"1 in {plan.reduction:g} goes on at {rungs} of the steps"))
        if plan.leaders:
            lines.append(("confirming", f"{counted(plan.leaders, 'leader')} on a fresh seed"))
        if plan.final_seeds:
            lines.append(("reruns", f"winners on {counted(len(plan.final_seeds), 'fresh seed')}"))
    lines.append(("work", f"{'about ' if plan.searched_arms else ''}{plan.expected_steps():,.0f} steps"))
    show(columns([*lines, ("record", str(made.folder))]))


def _candidate_table(plan: Plan, rows: Sequence[tuple[str, CandidateResult]]) -> Table:
    def cells(title: str, each: CandidateResult) -> tuple[str, ...]:
        score, accuracy = each.score, each.accuracy
        return (
            title,
            f"{each.step:,}",
            each.status if score is None else f"{score:.3f}",
            "-" if accuracy is None else f"{accuracy:.1f}%",
            "" if describe(each.candidate, plan) == title else describe(each.candidate, plan),
        )

    counts = (rows[0][1].runs[0].truth.partly_labelled(task) for task in range(len(plan.tasks)) if rows)
    accuracy = " on ".join(filter(None, ("accuracy", some_of([*filter(None, counts)], 2))))
    header = ("", "steps", plan.score, accuracy, "")
    return columns([cells(*row) for row in rows], header, numbers=(1, 2, 3))


def leaders(results: Results) -> Table:
    ranked = ranking(results)[:_LEADERS]
    return _candidate_table(results.plan, [(f"{place}.", each) for place, each in enumerate(ranked, start=1)])


def show_status(record: Record, *, with_advice: bool = True) -> None:
    results, plan = Results(record), record.plan
    console.print(f"{plan.presentation.space}: {plan.protocol}", style="bold")
    if plan.searched_arms:
        tried = [candidate_result(results, each) for each in record.candidates if each.proposed]
        chosen = sum(each.candidate.by_tpe for each in tried)
        console.print(
            _tally("candidate", [each.status for each in tried]) + (f"; TPE chose {chosen}" if chosen else "")
        )
    runs = results.all_runs()
    if not plan.lone_search or len(runs) > len(record.candidates):
        console.print(_tally("run", [run.status for run in runs]))
    if not record.outcome and is_locked(record.folder / LOCK):
        ends = [run.commits[-1].ended for run in record.runs.values() if run.commits]
        news = f" Its last result came {duration(max(0, time.time() - max(ends)))} ago." if ends else ""
        console.print(f"It is running, and about {record.share_done():.0%} done.{news}")
    elif not record.outcome:
        console.print(f"It is not running, and about {record.share_done():.0%} done. To resume it:")
        console.print(f"  {_resume_command(record)}")
    console.print()
    if plan.lone_search and record.outcome:
        _show_winner(results)
    elif record.outcome or not plan.searched_arms:
        _show_arms(results)
    else:
        show(leaders(results))
    _show_findings(record)
    for remark in remarks(record):
        console.print(remark, style="yellow")
    if with_advice:
        _show_advice(record)


def _show_advice(record: Record) -> None:
    """What to do next, and where to look."""
    plan = record.plan
    if record.combined_runs():
        console.print(f"To export the combined answer:\n  uda-sweep export {shlex.quote(str(record.folder))}")
    if answered_tasks(record) and not all(task.labelled for task in plan.tasks):
        _show_how_to_check(record)
    failed = record.failed_runs()
    for run in failed[:_MOST_FAILURES_SHOWN]:
        console.print(f"{run.key} failed: {run.cause}", style="red")
    if failed:
        console.print(
            f"Tracebacks are in {record.folder}/runs/*/run.json. The same command retries failed runs."
        )
    if (report := record.folder / "report.html").exists():
        console.print(f"Report: {report}")


def _show_findings(record: Record) -> None:
    """The report has every task's."""
    tasks = answered_tasks(record)
    for task in tasks if len(tasks) <= _MOST_TASKS_SHOWN else ():
        console.print(f"\n{record.plan.tasks[task].title}, judged without labels:", style="bold")
        for line in findings_of(record, task).lines():
            console.print(f"  {line}")


def _show_how_to_check(record: Record) -> None:
    console.print("A score only ranks runs. How accurate they are is unknown without target labels.")
    words = [
        "uda-sweep",
        "label",
        str(record.folder),
        *(["--tasks", "SRC:TGT"] if record.plan.tasks[1:] else []),
    ]
    if len(record.best_runs(0)) > 1:
        console.print(f"To choose better with 30 labels:\n  {shlex.join(words)}")
    console.print(f"To measure with 100:\n  {shlex.join([*words, '--random', '--rows', '100'])}")


def _resume_command(record: Record) -> str:
    """The last launch's command, for the folder as it is called now."""
    words = shlex.split(record.header.launches[-1].command)
    kept = [
        word for before, word in pairwise(["", *words]) if before != "--out" and word.split("=")[0] != "--out"
    ]
    return shlex.join([*kept, "--out", str(record.folder)])


def _tally(noun: str, statuses: Sequence[str]) -> str:
    parts = ", ".join(f"{count} {status}" for status, count in sorted(Counter(statuses).items()))
    return counted(len(statuses), noun) + (f": {parts}" if parts else "")


def _show_winner(results: Results) -> None:
    record, plan = results.record, results.plan
    assert record.outcome
    if not record.outcome.winners:
        console.print("No candidate finished, so there is no winner.", style="red")
        return
    # The winner first, with the references under short names.
    titles = {row: "paper" if row.role == "paper" else row.title for row in reversed(plan.rows)}
    shown = [(title, each) for row, title in titles.items() if (each := record.candidate_in(row))]
    (_, winner), *_ = shown
    show(_candidate_table(plan, [(title, candidate_result(results, each)) for title, each in shown]))
    if plan.leaders:
        console.print("\nThe leaders on a fresh seed. The best mean over the seeds wins:")
        show(_candidate_table(plan, confirmations(results, plan.arms[0])))
    if plan.final_seeds:
        console.print(f"\nOn {counted(len(plan.final_seeds), 'fresh seed')}:")
        reruns = [(title, candidate_result(results, each, plan.final_seeds)) for title, each in shown]
        show(_candidate_table(plan, reruns))
    for note in partly_labelled(results):
        console.print(note, style="dim")
    console.print(f"\nTo train the winner again:\n  {rerun_command(winner, plan)}")
    if answer := search_answer(record, plan.arms[0]):
        console.print(f"\nBy {plan.score}, allowing for the luck of a run:", style="bold")
        for line in answer:
            console.print(f"  {line}")


def _aligned(shown: Sequence[TableColumn], rows: Sequence[TextRow]) -> Table:
    numbers = [place for place, column in enumerate(shown) if column.is_number]
    texts = ([row.get(column, "") for column in shown] for row in rows)
    return columns(texts, [column.title for column in shown], numbers=numbers)


def _show_arms(results: Results) -> None:
    table = arm_table(comparison := Comparison(results))
    printed = [{ARM: table.printed_title}, *table.printed_rows] if table.printed_rows else []
    whole = _aligned(table.columns, [*table.rows, *printed])
    if console.measure(whole, options=console.options.update_width(10_000)).maximum <= console.width:
        show(whole)
    else:
        left_out = ("tick", "figure") if AVERAGE_COLUMN in table.columns else ("tick",)
        show(_aligned([column for column in table.columns if column.kind not in left_out], table.rows))
        console.print("The report has the whole table, which is too wide for this terminal.", style="dim")
    for note in table.notes:
        console.print(note, style="dim", soft_wrap=not console.is_terminal)
    if (effects := Effects(comparison)).levels:
        main = effects.main().table()
        console.print(f"\n{main.title}", style="bold")
        several = AVERAGE_COLUMN in main.columns
        show(_aligned([each for each in main.columns if each.kind != "figure" or not several], main.rows))
