"""What W&B should hold for a record. Nothing here talks to it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sweeps.record.store import Record
from sweeps.reports.comparison import ComparedArm, Comparison
from sweeps.reports.markdown import as_markdown
from sweeps.reports.results import Results, RunResult
from sweeps.reports.standings import describe
from sweeps.reports.tables import arm_table
from sweeps.spaces.definition import ORACLE
from sweeps.spaces.plan import Plan
from uda_core.files import digest

SCORE, ACCURACY, REVISION = "score", "target_accuracy", "revision"
DASHBOARD = "dashboard"
MOST_RUNS_AVERAGED = 100
"""By default, a grouped panel of W&B takes no more."""
Revisions = dict[str, str]
"""By W&B run id, and for DASHBOARD: a digest that changes whenever there is more to send."""


def final(measure: str) -> str:
    return f"final_{measure}"


def mean_of(measure: str) -> str:
    return f"mean_final_{measure}"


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
    def record(self) -> Record:
        return self.result.record

    @property
    def job_type(self) -> str:
        return self.result.candidate.arm

    @property
    def has_failed(self) -> bool:
        return self.result.status in ("failed", "diverged")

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
            "is_means": False,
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


@dataclass(frozen=True)
class ArmMeans:
    """A row of the table as one W&B run, so that no panel has to average more runs than W&B will."""

    comparison: Comparison
    arm: ComparedArm
    job_type, tags, has_failed = "means", ("means",), False

    @property
    def record(self) -> Record:
        return self.comparison.results.record

    @property
    def row_name(self) -> str:
        return self.arm.name

    @property
    def id(self) -> str:
        return f"{self.record.header.id}-means-{digest(self.arm.name)}"

    @property
    def name(self) -> str:
        return f"means of {self.arm.name}"

    @property
    def config(self) -> dict[str, Any]:
        return {"sweep_id": self.record.header.id, "series": self.name, "is_means": True, "in_table": True}

    @property
    def revision(self) -> str:
        return digest(self.summary())

    def history(self, after_step: int = 0) -> Iterator[tuple[int, dict[str, float]]]:
        return iter(())

    def summary(self) -> dict[str, Any]:
        """None where a run is missing, which also clears an earlier value."""
        comparison = self.comparison
        key = mean_of(ACCURACY if comparison.measures_accuracy else SCORE)
        cells = zip(comparison.tasks, self.arm.by_task, strict=False)
        return {key: self.arm.average.mean} | {
            on_task(key, comparison.plan, task): cell.mean for task, cell in cells
        }


Tracked = TrackedRun | ArmMeans


class Contents:
    def __init__(self, record: Record) -> None:
        self.record = record
        results = Results(record)
        self.comparison = Comparison(results)
        self.table = as_markdown(arm_table(self.comparison))
        names = _row_names(self.comparison)
        self.runs: list[Tracked] = [
            TrackedRun(results.of_run(run), names.get((key.candidate, key.seed)))
            for key, run in record.runs.items()
        ]
        self.is_large = len(self.runs) > MOST_RUNS_AVERAGED
        if self.is_large:
            self.runs += [ArmMeans(self.comparison, arm) for arm in self.comparison.arms]
        self.terms = sorted(
            {term for run in record.runs.values() for each in run.evaluations[:1] for term in each.terms}
        )

    @property
    def dashboard_revision(self) -> str:
        return digest(self.table, self.terms, self.is_large)

    def runs_behind(self, held: Revisions) -> list[Tracked]:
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
