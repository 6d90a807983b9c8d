"""The comparison as a table in the papers' layout, as plain text that any format can escape."""

from collections import Counter
from dataclasses import dataclass

from sweeps.reports.comparison import Cell, Comparison
from sweeps.reports.published import AVERAGE, printed_figure, protocol_differences, quoted_rows, row_figure
from sweeps.reports.standings import brief
from sweeps.reports.statistics import Difference
from sweeps.spaces.plan import Plan

TICK, DAGGER = "✓", "†"
QUOTED = "quoted"
COST_COLUMNS = ("run (s)", "search (s)")
_PAPERS = {"emixnet": "E-MixNet", "dada": "DADA"}


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    number_columns: list[int]
    notes: list[str]
    printed_rows: list[list[str]]
    """The paper's figures in the same columns, where it used the same dataset. Quoted rows come last."""
    printed_title: str


def arm_table(comparison: Comparison) -> TextTable:
    plan, shown = comparison.plan, comparison.plan.presentation
    digits = 1 if comparison.measures_accuracy else 3
    averaged = len(comparison.columns) > 1
    compared = len(comparison.arms) > 1
    lead = ["arm", *shown.tick_columns]
    header = [*lead, *(name.replace("->", "→") for name in comparison.columns), *["avg"] * averaged]
    header = [*header, *["difference", "verdict"] * compared, *COST_COLUMNS * shown.ranked]

    def row(name: str, cells: list[str]) -> list[str]:
        ticks = [TICK if tick in shown.ticks.get(name, ()) else "" for tick in shown.tick_columns]
        return [name, *ticks, *cells, *[""] * len(header)][: len(header)]

    rows, printed_rows = [], []
    for place, arm in enumerate(comparison.arms, start=1):
        cells = [cell_text(cell, digits) for cell in (*arm.cells.values(), *[arm.average] * averaged)]
        cells += [difference_text(comparison.difference(arm), digits + 1), comparison.verdict(arm)] * compared
        cells += [
            "-" if seconds is None else f"{seconds:,.1f}" for seconds in comparison.cost(arm)
        ] * shown.ranked
        rows.append(row(arm.name, cells))
        if shown.ranked and arm.average.mean is not None:
            rows[-1][0] = f"{place}. {arm.name}"
        printed = [
            printed_figure(plan, arm.name, column) for column in (*comparison.columns, *[AVERAGE] * averaged)
        ]
        if comparison.measures_accuracy and any(printed):
            printed_rows.append(row(arm.name, _figure_texts(printed)))

    notes = _notes(comparison)
    if quoted := quoted_figures(comparison):
        printed_rows += [
            row(name, _figure_texts(figures if averaged else figures[:-1]))
            for name, figures in quoted.items()
        ]
        notes.append(
            f"Rows marked ({QUOTED}) are the paper's figures for methods that are not implemented here."
        )
    printed_title = ""
    if printed_rows and shown.paper:
        differences = protocol_differences(plan)
        printed_title = (
            f"As printed in {_PAPERS[shown.paper.name]}'s Table {shown.paper.table}"
            + DAGGER * bool(differences)
        )
        if differences:
            notes.append(f"{DAGGER} Not the same protocol. Ours has: {'; '.join(differences)}.")
    verdict = len(lead) + len(comparison.columns) + averaged + 1 if compared else None
    numbers = [place for place in range(len(lead), len(header)) if place != verdict]
    return TextTable(
        f"{shown.space}: {plan.protocol}", header, rows, numbers, notes, printed_rows, printed_title
    )


def quoted_figures(comparison: Comparison) -> dict[str, list[float | None]]:
    """By its marked name, each quoted row that has figures in these columns. The average comes last."""
    plan, columns = comparison.plan, (*comparison.columns, AVERAGE)
    rows = {name: [row_figure(plan, name, column) for column in columns] for name in quoted_rows(plan)}
    return {
        f"{name} ({QUOTED})": figures
        for name, figures in rows.items()
        if comparison.measures_accuracy and any(figures)
    }


def _figure_texts(figures: list[float | None]) -> list[str]:
    return [f"{figure:.1f}" if figure else "" for figure in figures]


def cell_text(cell: Cell, digits: int) -> str:
    if cell.problems:
        counts = Counter(
            "missing" if status in ("unfinished", "pruned") else status for status in cell.problems
        )
        return ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
    if cell.mean is None:
        return "-"
    return f"{cell.mean:.{digits}f}" + ("" if cell.deviation is None else f" ± {cell.deviation:.{digits}f}")


def difference_text(difference: Difference | None, digits: int) -> str:
    if difference is None:
        return ""
    if difference.interval is None:
        return f"{difference.mean:+.{digits}f}"
    low, high = difference.interval
    return f"{difference.mean:+.{digits}f} [{low:+.{digits}f}, {high:+.{digits}f}]"


def measure_name(plan: Plan, *, accuracy: bool) -> str:
    if not accuracy:
        return f"Label-free score ({plan.score})"
    return "Mean per-class target accuracy (%)" if plan.metric == "class_mean" else "Target accuracy (%)"


def _settings_note(plan: Plan) -> str:
    steps = sorted({arm.setup.steps for arm in plan.arms})
    length = f"{steps[0]:,}" + (f" to {steps[-1]:,}" if steps[1:] else "")
    changed = {
        f"{name}={brief(value)}": None
        for arm in plan.arms
        for name, value in arm.setup.overrides.items()
        if name != "steps" and name in plan.presentation.changed_settings
    }
    return f"Runs of {length} steps" + (
        f", with {', '.join(changed)} in place of the recipe's." if changed else "."
    )


def _notes(comparison: Comparison) -> list[str]:
    plan, seeds, others = comparison.plan, len(comparison.seeds), len(comparison.references)
    over = "one seed" if seeds == 1 else f"mean ± standard deviation over {seeds} seeds"
    notes = [f"{measure_name(plan, accuracy=comparison.measures_accuracy)} at the last step: {over}."]
    notes.append(_settings_note(plan))
    if plan.kind != "grid":
        which = "fresh seeds" if comparison.on_fresh_seeds else "the seeds that chose the winner"
        each = " an arm" if len(plan.arms) > 1 else ""
        record = comparison.results.record
        tried = max(sum(each.role == "search" for each in record.entrants(arm)) for arm in plan.arms)
        if failed := len({run.key.candidate for run in record.failed_runs()}):
            notes.append(f"Candidates that failed and could not compete: {failed}.")
        notes.append(f"Tuned by {plan.score} over {tried} candidates{each}; shown on {which}.")
    if others and (seeds == 1 or not comparison.on_fresh_seeds):
        notes.append("There is no verdict: that takes two or more seeds that had no part in any choice.")
    elif others:
        corrected = f", corrected for {others} comparisons," if others > 1 else ""
        pairs = "; ".join(
            f"{name} from {reference.name}" for name, reference in comparison.references.items()
        )
        between = f"from {comparison.shared_reference}" if comparison.shared_reference else f"({pairs})"
        notes.append(
            f"Differences {between} "
            f"are paired by task and seed. Their 95% intervals{corrected} "
            "cover other seeds on these same tasks, not other tasks."
        )
    if plan.presentation.ranked:
        notes.append("Costs are a worker's seconds: for one run, and for the arm's whole search.")
    if any(arm.average.problems for arm in comparison.arms):
        notes.append("A cell with a missing, failed or diverged run counts those runs in place of a mean.")
    if blind := [task.name for number, task in enumerate(plan.tasks) if number not in comparison.tasks]:
        notes.append(f"Left out for want of target labels: {', '.join(blind)}.")
    return notes
