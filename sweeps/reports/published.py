"""The figures that the two papers print, and whether ours can be set beside them."""

import csv
from collections import defaultdict
from functools import cache
from pathlib import Path

from sweeps.spaces.plan import Plan
from uda_core.data.catalogue import BENCHMARKS

AVERAGE = "avg"


@cache
def _printed() -> dict[tuple[str, int, str], dict[str, dict[str, str]]]:
    """(paper, table, dataset) -> row -> task or class -> the figure as printed."""
    tables: dict[tuple[str, int, str], dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8", newline="") as file:
        for line in csv.DictReader(file):
            tables[line["paper"], int(line["table"]), line["dataset"]][line["row"]][line["task"]] = line[
                "accuracy"
            ]
    return dict(tables)


# The paper's column heads for VisDA's classes.
_PRINTED_CLASS_NAMES = {
    "aeroplane": "plane",
    "bicycle": "bcycl",
    "motorcycle": "mcycl",
    "skateboard": "sktbrd",
}


def printed_figure(plan: Plan, arm: str, column: str) -> float | None:
    """`column` is a task's short name, a class, or AVERAGE. None unless the paper used this dataset."""
    shown = plan.presentation
    if not shown.paper:
        return None
    row = (
        _printed()
        .get((shown.paper.name, shown.paper.table, plan.dataset), {})
        .get(shown.paper_rows.get(arm, ""), {})
    )
    if (
        column == AVERAGE
        and row
        and {task.short for task in plan.tasks}
        != {"->".join(pair) for pair in BENCHMARKS[plan.dataset].tasks}
    ):
        return None
    figure = row.get(_PRINTED_CLASS_NAMES.get(column, column))
    return float(figure) if figure else None


def protocol_differences(plan: Plan) -> list[str]:
    """How this sweep departs from the protocol behind the printed figures."""
    usual = {domain.backbone for domain in BENCHMARKS[plan.dataset].domains}
    differences = [
        str(backbone)
        for backbone in dict.fromkeys(task.backbone for task in plan.tasks)
        if backbone.name not in usual or backbone != type(backbone)(name=backbone.name)
    ]
    differences += ["the tuned recipe"] * (plan.recipe != "paper")
    differences += ["a tenth of the source held out"] * plan.holdout
    differences += [f"changed {name}" for name in plan.presentation.changed_settings]
    return differences + list(plan.presentation.data_differences)
