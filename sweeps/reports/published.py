"""The figures that the two papers print, and whether ours can be set beside them."""

import csv
from collections import defaultdict
from functools import cache
from pathlib import Path

from sweeps.spaces.plan import Plan
from uda_core.datasets.catalogue import BENCHMARKS
from uda_core.models.spec import BackboneSpec

AVERAGE = "avg"
# Rows of the comparison tables whose methods the registry lacks.
_NOT_IMPLEMENTED = (
    *("ADR", "CyCADA", "DIFA", "DM-ADA", "DMRL", "ETD", "GSP"),
    *("MSTN+DSBN", "PixelDA", "SimNet", "TAT", "TPN", "UNIT"),
)


@cache
def _printed() -> dict[tuple[str, int, str], dict[str, dict[str, str]]]:
    """(paper, table, dataset) -> row -> task or class -> the figure as printed."""
    tables: dict[tuple[str, int, str], dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8", newline="") as file:
        for line in csv.DictReader(file):
            table = tables[line["paper"], int(line["table"]), line["dataset"]]
            table[line["row"]][line["task"]] = line["accuracy"]
    return dict(tables)


# The paper's column heads for VisDA's classes.
_PRINTED_CLASSES = {"aeroplane": "plane", "bicycle": "bcycl", "motorcycle": "mcycl", "skateboard": "sktbrd"}


def printed_table(plan: Plan) -> dict[str, dict[str, str]]:
    """Row -> column -> figure. Empty unless the space names a table that used this dataset."""
    paper = plan.presentation.paper
    return _printed().get((paper.name, paper.table, plan.dataset), {}) if paper else {}


def quoted_rows(plan: Plan) -> list[str]:
    """The table's methods that are not implemented, unless an arm of the user's stands for them."""
    taken = plan.presentation.paper_rows.values()
    return [name for name in printed_table(plan) if name in _NOT_IMPLEMENTED and name not in taken]


def row_figure(plan: Plan, name: str, column: str) -> float | None:
    """`name` is a printed row, and `column` a task's short name, a class, or AVERAGE."""
    row = printed_table(plan).get(name, {})
    has_all_tasks = row and {task.short for task in plan.tasks} == set(
        map("->".join, BENCHMARKS[plan.dataset].tasks)
    )
    if column == AVERAGE and not has_all_tasks:
        return None
    figure = row.get(_PRINTED_CLASSES.get(column, column))
    return float(figure) if figure else None


def protocol_differences(plan: Plan) -> list[str]:
    """How this sweep departs from the protocol behind the printed figures."""
    usual = {BackboneSpec(name=domain.backbone) for domain in BENCHMARKS[plan.dataset].domains}
    differences = [str(spec) for spec in plan.inputs if spec.backbone not in usual]
    if plan.recipe != "paper":
        differences.append("the tuned recipe")
    if plan.holdout:
        differences.append("a tenth of the source held out")
    differences += [f"changed {name}" for name in plan.presentation.changed_settings]
    return differences + list(plan.presentation.data_differences)
