"""The comparison with a column for each number, at full precision: for CSV, and for Python."""

from collections.abc import Mapping
from typing import Any

from sweeps.reports.comparison import ComparedArm, Comparison
from sweeps.reports.published import AVERAGE
from sweeps.reports.tables import COSTS, DAGGER, QUOTED, arm_table, printed_figures, quoted_figures

_PARTS = ("mean", "sd", "paper")
_SUMMARY = (
    *("difference", "low", "high", "verdict"),
    *("seeds", "problems", "measure", "protocol", "paper's protocol"),
)


def arm_numbers(comparison: Comparison) -> list[list[Any]]:
    """A header, and then a row for each arm and for each row that is quoted from the paper."""
    plan, shown, table = comparison.plan, comparison.plan.presentation, arm_table(comparison)
    # A user's tick may be called anything, so it has a key of its own kind.
    titles: dict[object, str] = {"arm": "arm"}
    titles |= {("tick", tick): tick for tick in shown.tick_columns}
    titles |= {(name, part): f"{name} {part}" for name in (*comparison.columns, AVERAGE) for part in _PARTS}
    titles |= {name: name for name in _SUMMARY}
    titles |= {(name, "labelled"): f"{name} labelled" for name in comparison.labelled_rows}
    if shown.ranked:
        titles |= {column: column.title for column in COSTS}

    printed = printed_figures(comparison)
    rows = [_arm_row(comparison, arm) | _paper(printed.get(arm.name, {})) for arm in comparison.arms]
    for name, figures in quoted_figures(comparison).items():
        rows.append(_paper(figures) | {"arm": name, "verdict": QUOTED, "measure": plan.metric})
    protocol = "differs" if DAGGER in table.printed_title else "same"
    for row in rows:
        row["paper's protocol"] = protocol if table.printed_rows else ""
    return [list(titles.values()), *([row.get(key) for key in titles] for row in rows)]


def _paper(figures: Mapping[str, float | None]) -> dict[object, object]:
    return {(name, "paper"): figure for name, figure in figures.items()}


def _arm_row(comparison: Comparison, arm: ComparedArm) -> dict[object, object]:
    plan, shown = comparison.plan, comparison.plan.presentation
    row: dict[object, object] = {
        "arm": arm.name,
        "verdict": comparison.verdict(arm),
        "seeds": len(comparison.seeds),
        "problems": "; ".join(
            f"{name}: {', '.join(cell.problems)}" for name, cell in arm.cells.items() if cell.problems
        ),
        "measure": plan.metric if comparison.measures_accuracy else plan.score,
        "protocol": plan.protocol,
    }
    row |= {("tick", tick): tick in shown.ticks.get(arm.name, ()) for tick in shown.tick_columns}
    for name, cell in (*arm.cells.items(), (AVERAGE, arm.average)):
        row[name, "mean"], row[name, "sd"] = cell.mean, cell.deviation
    row |= {(name, "labelled"): count for name, count in comparison.labelled_rows.items()}
    if difference := comparison.difference(arm):
        row["difference"] = difference.mean
        row["low"], row["high"] = difference.interval or (None, None)
    if shown.ranked:
        row.update(zip(COSTS, comparison.cost(arm), strict=True))
    return row
