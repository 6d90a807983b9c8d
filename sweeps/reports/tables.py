"""The comparison as a table in the papers' layout, as plain text that any format can escape."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from sweeps.reports.comparison import Cell, ComparedArm, Comparison
from sweeps.reports.published import AVERAGE, protocol_differences, quoted_rows, row_figure
from sweeps.reports.results import Results
from sweeps.reports.standings import brief
from sweeps.reports.statistics import Difference
from sweeps.spaces.plan import Plan
from uda_core.datasets.dataset import OWN_DATA
from uda_core.selection.accuracy import accuracy_of

TICK, DAGGER = "✓", "†"
QUOTED = "quoted"
_PAPERS = {"emixnet": "E-MixNet", "dada": "DADA"}


@dataclass(frozen=True)
class TableColumn:
    title: str
    kind: Literal["name", "tick", "figure", "average", "difference", "verdict", "cost"]
    """A `figure` is of one task or class."""

    @property
    def is_number(self) -> bool:
        return self.kind not in ("name", "tick", "verdict")


TextRow = dict[TableColumn, str]
"""A column that it lacks is blank."""
ARM, AVERAGE_COLUMN = TableColumn("arm", "name"), TableColumn(AVERAGE, "average")
DIFFERENCE, VERDICT = TableColumn("difference", "difference"), TableColumn("verdict", "verdict")
COSTS = (TableColumn("run (s)", "cost"), TableColumn("search (s)", "cost"))


@dataclass(frozen=True)
class TextTable:
    title: str
    columns: list[TableColumn]
    rows: list[TextRow]
    notes: list[str]
    printed_rows: list[TextRow] = field(default_factory=list)
    """The paper's figures, where it used the same dataset. Quoted rows come last."""
    printed_title: str = ""
    caption: str = ""
    """What a paper needs above the table. The notes go below it."""
    best: set[tuple[int, TableColumn]] = field(default_factory=set)
    """The cells that lead their columns, each by its row's place."""
    groups: Sequence[str | None] = ()
    latex_names: Sequence[str | None] = ()
    """Each for every row, if there are any."""

    def with_columns(self, wanted: Collection[str]) -> TextTable:
        """`wanted` are some of a space's `columns`. With none, all are kept."""
        titles = {"tick": "ticks", "figure": "tasks", "average": "avg"}
        # With one task, its column is the average.
        kinds = {*wanted, *(["tasks"] if "avg" in wanted and AVERAGE_COLUMN not in self.columns else [])}
        kept = [each for each in self.columns if each == ARM or titles.get(each.kind, each.kind) in kinds]
        return replace(self, columns=kept) if wanted else self


def leading_cells(columns: Mapping[TableColumn, Sequence[Cell]], digits: int) -> set[tuple[int, TableColumn]]:
    """Those that look equal all lead."""
    found = set()
    for column, cells in columns.items():
        means = {at: round(cell.mean, digits) for at, cell in enumerate(cells) if cell.mean is not None}
        best = max(means.values(), default=None)
        found |= {(at, column) for at, mean in means.items() if mean == best and len(means) > 1}
    return found


def figure_column(name: str) -> TableColumn:
    return TableColumn(name.replace("->", "→"), "figure")


def arm_table(comparison: Comparison, wanted: Sequence[str] = ()) -> TextTable:
    """`wanted` replaces the space's `columns`."""
    plan, shown = comparison.plan, comparison.plan.presentation
    figures = {name: figure_column(name) for name in comparison.columns}
    if len(figures) > 1:
        figures[AVERAGE] = AVERAGE_COLUMN
    columns = [ARM, *(TableColumn(tick, "tick") for tick in shown.tick_columns), *figures.values()]
    if len(comparison.arms) > 1:
        columns += [DIFFERENCE, VERDICT]
    if shown.ranked:
        columns += COSTS
    rows = [_arm_row(comparison, arm, place) for place, arm in enumerate(comparison.arms, start=1)]

    notes, quoted = _notes(comparison), quoted_figures(comparison)
    printed_rows = [
        _named_row(plan, name)
        | {column: f"{found[key]:.1f}" for key, column in figures.items() if found[key]}
        for name, found in (printed_figures(comparison) | quoted).items()
    ]
    if quoted:
        notes.append(
            f"Rows marked ({QUOTED}) are the paper's figures for methods that are not implemented here."
        )
    printed_title = ""
    if printed_rows and shown.paper:
        printed_title = f"As printed in {_PAPERS[shown.paper.name]}'s Table {shown.paper.table}"
        if differences := protocol_differences(plan):
            printed_title += DAGGER
            notes.append(f"{DAGGER} Not the same protocol. Ours has: {'; '.join(differences)}.")
    cells = {
        column: [arm.average if name == AVERAGE else arm.cells[name] for arm in comparison.arms]
        for name, column in figures.items()
    }
    return TextTable(
        f"{shown.space}: {plan.protocol}",
        columns,
        rows,
        notes,
        printed_rows,
        printed_title,
        caption=caption(comparison, shown.caption),
        best=leading_cells(cells, comparison.digits),
        groups=[] if shown.ranked else [shown.groups.get(arm.name) for arm in comparison.arms],
        latex_names=[shown.latex_names.get(arm.name) for arm in comparison.arms],
    ).with_columns(wanted or shown.columns)


def caption(comparison: Comparison, written: str = "") -> str:
    """A user's own is followed only by what a reader must not miss."""
    plan, seeds = comparison.plan, len(comparison.seeds)
    over = "on one seed" if seeds == 1 else f"as the mean ± standard deviation over {seeds} seeds"
    dataset = "" if plan.dataset == OWN_DATA else f" on {plan.dataset}"
    measure = measure_name(plan, accuracy=comparison.measures_accuracy)
    parts = [written or f"{measure}{dataset} with {' and '.join(map(str, plan.inputs))}, {over}."]
    if plan.is_oracle:
        parts.append("ORACLE: tuned on target labels.")
    if plan.searched_arms:
        parts.append(_repeats_note(plan))
    return " ".join(parts)


def _named_row(plan: Plan, name: str) -> TextRow:
    return {ARM: name} | {TableColumn(tick, "tick"): TICK for tick in plan.presentation.ticks.get(name, ())}


def _arm_row(comparison: Comparison, arm: ComparedArm, place: int) -> TextRow:
    digits = comparison.digits
    row = _named_row(comparison.plan, arm.name)
    for name, cell in arm.cells.items():
        count = comparison.labelled_rows.get(name) if cell.mean is not None else ""
        row[figure_column(name)] = cell_text(cell, digits) + (f" ({count})" if count else "")
    row[AVERAGE_COLUMN] = cell_text(arm.average, digits)
    row[DIFFERENCE] = difference_text(comparison.difference(arm), digits + 1)
    row[VERDICT] = comparison.verdict(arm)
    if comparison.plan.presentation.ranked:
        for column, seconds in zip(COSTS, comparison.cost(arm), strict=True):
            row[column] = "-" if seconds is None else f"{seconds:,.1f}"
        if arm.average.mean is not None:
            row[ARM] = f"{place}. {arm.name}"
    return row


def printed_figures(comparison: Comparison) -> dict[str, dict[str, float | None]]:
    """For each arm that has a row in the paper's table, its figure in each column and its average."""
    rows = comparison.plan.presentation.paper_rows
    return _figures(comparison, {arm.name: rows.get(arm.name, "") for arm in comparison.arms})


def quoted_figures(comparison: Comparison) -> dict[str, dict[str, float | None]]:
    """The same for the paper's methods that are not implemented, under names that say so."""
    return _figures(comparison, {f"{name} ({QUOTED})": name for name in quoted_rows(comparison.plan)})


def _figures(comparison: Comparison, paper_rows: dict[str, str]) -> dict[str, dict[str, float | None]]:
    columns = (*comparison.columns, AVERAGE) if comparison.measures_accuracy else ()
    found = {
        name: {each: row_figure(comparison.plan, row, each) for each in columns}
        for name, row in paper_rows.items()
    }
    return {name: figures for name, figures in found.items() if any(figures.values())}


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
        return f"Label-free score ({plan.score}, which only ranks runs)"
    return "Mean per-class target accuracy (%)" if plan.metric == "class_mean" else "Target accuracy (%)"


def _repeats_note(plan: Plan) -> str:
    if plan.repeats_search:
        return "The whole search was repeated for each seed."
    return "Each search ran once, so the spread leaves out its luck."


def partly_labelled(results: Results) -> list[str]:
    """A note for each task whose accuracy is measured on only some of its rows."""
    notes = []
    for number, task in enumerate(results.plan.tasks):
        if count := results.truth.partly_labelled(number):
            known = results.truth.labelled_rows(number)
            widest = accuracy_of(known // 2, known)
            notes.append(
                f"The accuracy on {task.title} is measured on {count}, "
                f"so it may be off by up to {50 * (widest.high - widest.low):.0f} points."
            )
    return notes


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
    notes += partly_labelled(comparison.results)
    notes.append(_settings_note(plan))
    if plan.searched_arms:
        which = "fresh seeds" if comparison.on_fresh_seeds else "the seeds that chose the winner"
        each = " an arm" if len(plan.arms) > 1 else ""
        record = comparison.results.record
        tried = max(sum(each.proposed for each in record.contenders(arm)) for arm in plan.arms)
        if failed := len({run.key.candidate for run in record.failed_runs()}):
            notes.append(f"Candidates that failed and could not compete: {failed}.")
        notes.append(
            f"Tuned by {plan.score} over {tried} candidates{each}; shown on {which}. {_repeats_note(plan)}"
        )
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
