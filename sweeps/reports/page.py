"""The HTML report: one file, with no scripts and nothing to fetch."""

import base64
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from sweeps.answers.findings import Findings, answered_tasks, findings_of
from sweeps.record.store import Record
from sweeps.reports.answer import answer, featured_arm
from sweeps.reports.charts.arms import learning_curves, paired_differences
from sweeps.reports.charts.drawing import Chart, draw_bars, render, rows_height
from sweeps.reports.charts.inside import confusion_matrix, feature_pictures
from sweeps.reports.charts.papers import requested_figures
from sweeps.reports.charts.search import search_charts
from sweeps.reports.classes import class_results
from sweeps.reports.comparison import Comparison
from sweeps.reports.effects import Effects
from sweeps.reports.remarks import remarks
from sweeps.reports.searches import SearchSummary
from sweeps.reports.side_by_side import SideBySide
from sweeps.reports.standings import describe, ranking
from sweeps.reports.tables import arm_table
from uda_core.files import write_whole
from uda_core.progress import tracked

_MOST_CANDIDATES_LISTED = 50
_MOST_SEARCHES_DRAWN = 6
_TEMPLATES = Environment(
    loader=PackageLoader("sweeps.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"thousands": "{:,}".format}


@dataclass(frozen=True)
class Picture:
    title: str
    png: str


def _pictures(charts: Iterable[Chart], *, oracle: bool, folder: Path | None = None) -> list[Picture]:
    """Render the charts for the page, and as PNG and PDF files in `folder`."""
    pictures, listed = [], list(charts)
    for chart in (listed[number] for number in tracked("Drawing figures", len(listed))):
        files = render(chart, ("png", "pdf") if folder else ("png",), oracle=oracle)
        for suffix, content in files.items():
            if folder:
                write_whole(folder / f"{chart.name}.{suffix}", content)
        pictures.append(Picture(chart.title, base64.b64encode(files["png"]).decode()))
    return pictures


def write_report(comparison: Comparison) -> None:
    """Write `report.html` and `figures/`."""
    folder = comparison.results.record.folder
    write_whole(folder / "report.html", report_page(comparison, figures=folder / "figures"))


def report_page(comparison: Comparison, columns: Sequence[str] = (), figures: Path | None = None) -> str:
    results, plan = comparison.results, comparison.plan
    record = results.record
    pictures = partial(_pictures, oracle=plan.is_oracle, folder=figures)
    featured = featured_arm(comparison)
    searched = {number: arm for number, arm in enumerate(plan.arms) if arm.axes}
    if len(searched) > _MOST_SEARCHES_DRAWN:
        # The best-scoring arm's, and the reference's, which is the user's own if they added one.
        wanted = (featured and featured.name, comparison.shared_reference)
        searched = {number: arm for number, arm in searched.items() if arm.name in wanted}
    searches = {number: SearchSummary(results, arm) for number, arm in searched.items()}
    reference = featured and comparison.references.get(featured.name)
    labelled_tasks = comparison.tasks if featured and comparison.measures_accuracy else []
    classes = []
    for task in labelled_tasks:
        if featured and (found := class_results(featured.runs_on(task))):
            baseline = class_results(reference.runs_on(task)) if reference else []
            classes.append((plan.tasks[task], found, {each.name: each.accuracy for each in baseline}))
    return _TEMPLATES.get_template("report.html").render(
        plan=plan,
        launches=record.header.launches,
        code=dict.fromkeys(" ".join(dict.fromkeys(each.code.values())) for each in record.header.launches),
        answer=answer(comparison),
        remarks=remarks(record),
        members=_members(record),
        findings=[findings_of(record, task) for task in answered_tasks(record)],
        thumbnail=_thumbnail,
        table=arm_table(comparison, columns),
        effects=Effects(comparison).tables(),
        differences=pictures(paired_differences(comparison)),
        requested=pictures(requested_figures(comparison)),
        curves=pictures(learning_curves(comparison)),
        seeds=len(comparison.seeds),
        searches=[
            (search, pictures(search_charts(search, f"search{number}")))
            for number, search in searches.items()
        ],
        ranking=ranking(results)[:_MOST_CANDIDATES_LISTED] if searches else [],
        describe=partial(describe, plan=plan),
        featured=featured,
        reference=reference,
        classes=classes,
        confusions=pictures(confusion_matrix(comparison, featured)) if featured and labelled_tasks else [],
        features=pictures(feature_pictures(featured)) if featured else [],
        setups={arm.name: arm.candidate.setup for arm in comparison.arms if arm.candidate},
        troubles=[run for run in results.all_runs() if run.status in ("failed", "diverged")],
    )


def _thumbnail(findings: Findings, row: int) -> str | None:
    answer = findings.choice.origin
    pixels = findings.pool.record.array(answer, answer.step, f"picture_{row}")
    if pixels is None:
        return None
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=85)
    return base64.b64encode(file.getvalue()).decode()


def _members(record: Record) -> dict[str, list[tuple[str, float]]]:
    """For each task, the arms of the combined answer with their weights."""
    return {
        record.plan.tasks[answer.key.task].title: [
            (record.candidates[run.key.candidate].arm, weight) for run, weight in record.members(answer)
        ]
        for answer in record.combined_runs()
    }


def side_by_side_page(sweeps: SideBySide, columns: Sequence[str]) -> str:
    charts = []
    contrasts = sweeps.contrasts()
    complete = (row for row in (contrasts.rows if contrasts else ()) if not row.cells[-1].problems)
    if averages := {row.name: [each or 0 for each in row.cells[-1].values] for row in complete}:
        notes = [f"{sum(values) / len(values):.1f}" for values in averages.values()]
        draw = partial(draw_bars, values=averages, measure="target accuracy (%)", notes=notes)
        charts.append(Chart("averages", "Average over the shared tasks", draw, rows_height(len(averages))))
    return _TEMPLATES.get_template("side_by_side.html").render(
        table=contrasts and contrasts.table().with_columns(columns),
        pictures=_pictures(charts, oracle=False),
        sweeps=[(mark, each, answer(each), arm_table(each)) for mark, each in sweeps.numbered.items()],
    )
