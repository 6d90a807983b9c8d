"""A sweep's dashboard: a saved view of the project that shows this sweep alone."""

import re

import wandb_workspaces.reports.v2.interface as wr
import wandb_workspaces.workspaces as ws
from pydantic import ValidationError
from wandb_workspaces.reports.v2.internal import GroupArea
from wandb_workspaces.workspaces._api import get_view_dict

from sweeps.reports.tables import measure_name
from sweeps.reports.tracking.contents import (
    ACCURACY,
    MOST_RUNS_AVERAGED,
    SCORE,
    Contents,
    final,
    group_name,
    mean_of,
    on_task,
)
from sweeps.reports.tracking.project import Project
from sweeps.spaces.definition import Arm
from sweeps.spaces.plan import Plan

_SERIES = "series"


def save_dashboard(contents: Contents, app_url: str, project: Project) -> str:
    """Create the view or renew its panels. Returns its link, which never changes."""
    sweep = contents.record.header.id
    try:
        view = ws.Workspace.from_url(f"{app_url}/{project}?nw={sweep}")
    except ValueError as error:
        is_missing = not isinstance(error, ValidationError) and "not found" in str(error)
        view = _empty_view(contents, project)
        # There is no public way to choose the name, and a random one would add a view each time.
        view._internal_name = f"nw-{sweep}-v"
        if not is_missing:
            # The page has saved something that the client cannot read, so this takes its place.
            view._internal_id = get_view_dict(view.entity, view.project, sweep)["id"]
    view.sections = _sections(contents)
    return str(view.save().url)


def _empty_view(contents: Contents, project: Project) -> ws.Workspace:
    plan, sweep = contents.record.plan, contents.record.header.id
    title = f"{plan.presentation.space} on {plan.dataset} {sweep}" + (" ORACLE" if plan.is_oracle else "")
    assert project.entity
    return ws.Workspace(
        entity=project.entity,
        project=project.name,
        # Symbols are refused in a view's name.
        name=re.sub(r"[^\w .-]", " ", title),
        settings=ws.WorkspaceSettings(max_runs=max(10, len(contents.comparison.arms))),
        runset_settings=ws.RunsetSettings(
            filters=[ws.Metric("Group") == group_name(contents.record)],
            groupby=[ws.Config(_SERIES)],
            # Panels take the first runs, and a setting is sorted by its value.
            order=[
                ws.Ordering(ws.Config(f"{key}.value"), ascending=False) for key in ("is_means", "in_table")
            ],
        ),
    )


def _sections(contents: Contents) -> list[ws.Section]:
    plan = contents.record.plan
    measure = ACCURACY if contents.comparison.measures_accuracy else SCORE
    overall = _bars(
        (mean_of if contents.is_large else final)(measure),
        f"{_title(measure, plan)} at the last step, over all tasks",
        "none",
    )
    sections = [_section("Comparison", [wr.MarkdownPanel(markdown=contents.table), overall], columns=2)]
    sections += [_search_section(arm, contents) for arm in plan.searched_arms]
    sections += [_task_section(task, contents) for task in range(len(plan.tasks))]
    terms: list[wr.PanelTypes] = [_curves(f"train/{term}", term, contents) for term in contents.terms]
    return [*sections, _section("Losses and diagnostics, over all tasks", terms)]


def _task_section(task: int, contents: Contents) -> ws.Section:
    plan = contents.record.plan
    measures = (ACCURACY, SCORE) if plan.tasks[task].labelled else (SCORE,)
    curves = [_curves(on_task(measure, plan, task), _title(measure, plan), contents) for measure in measures]
    key = (mean_of if contents.is_large else final)(measures[0])
    bars = _bars(on_task(key, plan, task), f"{_title(measures[0], plan)} at the last step", "stddev")
    return _section(plan.tasks[task].name, [*curves, bars])


def _search_section(arm: Arm, contents: Contents) -> ws.Section:
    plan = contents.record.plan
    # The last column colours the lines, and the score is what the search went by.
    measures = (ACCURACY, SCORE) if contents.comparison.measures_accuracy else (SCORE,)
    columns = [
        wr.ParallelCoordinatesPlotColumn(wr.Config(f"params.{name}"), display_name=name, log=axis.log)
        for name, axis in arm.axes.items()
    ]
    columns += [
        wr.ParallelCoordinatesPlotColumn(wr.SummaryMetric(key), display_name=name)
        for key, name in (("steps", "steps trained"), *((each, _title(each, plan)) for each in measures))
    ]
    plot = wr.ParallelCoordinatesPlot(columns=columns, title="Each candidate where it stopped")
    return _section(f"Search: {arm.name}", [plot], columns=1)


def _title(measure: str, plan: Plan) -> str:
    if measure == SCORE and plan.is_oracle:
        return "Oracle score (uses target labels)"
    return measure_name(plan, accuracy=measure == ACCURACY)


def _section(name: str, panels: list[wr.PanelTypes], columns: int = 3) -> ws.Section:
    return ws.Section(
        name=name, panels=panels, is_open=True, layout_settings=ws.SectionLayoutSettings(columns=columns)
    )


def _curves(key: str, title: str, contents: Contents) -> wr.LinePlot:
    return wr.LinePlot(
        title=f"{title}, from only {MOST_RUNS_AVERAGED} runs" if contents.is_large else title,
        y=[key],
        title_x="training step",
        groupby=_SERIES,
        groupby_aggfunc="mean",
        groupby_rangefunc="stddev",
    )


def _bars(key: str, title: str, spread: GroupArea) -> wr.BarPlot:
    return wr.BarPlot(
        title=title, metrics=[key], groupby=_SERIES, groupby_aggfunc="mean", groupby_rangefunc=spread
    )
