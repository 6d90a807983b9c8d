"""What W&B should hold for a record. Nothing here talks to it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sweeps.record.store import Record
from sweeps.reports.comparison import Comparison
from sweeps.reports.markdown import as_markdown
from sweeps.reports.results import Results, RunResult
from sweeps.reports.standings import describe
from sweeps.reports.tables import arm_table
from sweeps.spaces.definition import ORACLE
from sweeps.spaces.plan import Plan
from uda_core.files import digest

SCORE, ACCURACY, REVISION = "score", "target_accuracy", "revision"
DASHBOARD = "dashboard"
Revisions = dict[str, str]
"""By W&B run id, and for DASHBOARD: a digest that changes whenever there is more to send."""


def final(measure: str) -> str:
    return f"final_{measure}"


def on_task(measure: str, plan: Plan, task: int) -> str:
    """A panel cannot filter runs, so a task's panels need keys that only its own runs log."""
    name = re.sub(r"\W+", "_", plan.tasks[task].name, flags=re.ASCII)
    return f"task{task}_{name}/{measure}"


def group_name(record: Record) -> str:
    return f"sweep-{record.header.id}"


@dataclass(frozen=True)
class TrackedRun:
    result: RunResult
    row_name: str | None
    """The row of the comparison table that this run counts towards, if any."""

    @property
    def id(self) -> str:
        return f"{self.result.record.header.id}-{self.result.run.key}"

    @property
    def series(self) -> str:
        """Runs of one series are averaged into one line."""
        candidate = self.result.candidate
        return self.row_name or f"c{candidate.number:03d} {describe(candidate, self.result.record.plan)}"

    @property
    def name(self) -> str:
        return f"{self.result.run.key} {self.result.candidate.arm} {self.result.task.name}"

    @cached_property
    def config(self) -> dict[str, Any]:
        result, record = self.result, self.result.record
        return result.identity() | {
            "sweep_id": record.header.id,
            "space": record.plan.presentation.space,
            "dataset": record.plan.dataset,
            "backbone": str(result.input),
            "recipe": result.candidate.setup.recipe,
            "score_name": record.plan.score,
            "series": self.series,
            "in_table": self.row_name is not None,
            "status": result.status,
            "selected": result.selected,
            "params": result.candidate.setup.settings,
        }

    @property
    def tags(self) -> list[str]:
        return [self.result.status, *(mark for mark in ("selected", ORACLE) if self.config[mark])]

    @property
    def revision(self) -> str:
        return digest(self.config, self.result.run.step)

    def history(self, after_step: int = 0) -> Iterator[tuple[int, dict[str, float]]]:
        """The training step and the measurements of each evaluation."""
        for row in self.result.history(after_step):
            measured = {
                name.replace(".", "/"): value
                for name, value in row.items()
                if name not in self.config and name != "step" and value is not None
            }
            yield row["step"], measured | self._on_task(SCORE, ACCURACY, among=measured)

    def summary(self) -> dict[str, Any]:
        """Only a finished run has final figures, so that no mean mixes in runs that were stopped early."""
        row = self.result.row()
        finished = row["status"] == "done"
        finals = {final(name): row[name] for name in (SCORE, ACCURACY) if finished and row[name] is not None}
        totals = {name: row[name] for name in ("steps", "seconds")}
        return finals | self._on_task(*finals, among=finals) | totals

    def _on_task(self, *names: str, among: dict[str, float]) -> dict[str, float]:
        plan, task = self.result.record.plan, self.result.run.key.task
        return {on_task(name, plan, task): among[name] for name in names if name in among}


class Contents:
    def __init__(self, record: Record) -> None:
        self.record = record
        results = Results(record)
        self.comparison = Comparison(results)
        self.table = as_markdown(arm_table(self.comparison))
        names = _row_names(self.comparison)
        self.runs = [
            TrackedRun(results.of_run(run), names.get((key.candidate, key.seed)))
            for key, run in record.runs.items()
        ]
        self.terms = sorted(
            {term for run in record.runs.values() for each in run.evaluations[:1] for term in each.terms}
        )

    @property
    def dashboard_revision(self) -> str:
        return digest(self.table, self.terms)

    def runs_behind(self, held: Revisions) -> list[TrackedRun]:
        """Those in the table first, in case there is no time for all."""
        behind = (run for run in self.runs if held.get(run.id) != run.revision)
        return sorted(behind, key=lambda run: run.row_name is None)

    def dashboard_behind(self, held: Revisions) -> bool:
        return bool(self.runs) and held.get(DASHBOARD) != self.dashboard_revision


def _row_names(comparison: Comparison) -> dict[tuple[int, int], str]:
    """By candidate and seed. A search's winner may be one of its references."""
    names: dict[tuple[int, int], dict[str, None]] = defaultdict(dict)
    for arm in comparison.arms:
        for run in arm.runs:
            names[run.run.key.candidate, run.run.key.seed][arm.name] = None
    return {key: " = ".join(each) for key, each in names.items()}
