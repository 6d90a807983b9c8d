"""Charts of one arm's search."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from sweeps.reports.charts.drawing import (
    BLUE,
    DARK,
    GREY,
    VERMILION,
    Chart,
    draw_bars,
    label,
    legend,
    rows_height,
)
from sweeps.reports.searches import SearchSummary
from sweeps.reports.standings import CandidateResult, brief

_MARKS: dict[str, dict[str, Any]] = {
    "stopped": {"color": GREY, "s": 16},
    "finished": {"color": BLUE, "s": 22},
    "source-only": {"color": DARK, "s": 24, "marker": "s"},
    "winner": {"color": VERMILION, "s": 110, "marker": "*"},
}


def search_charts(search: SearchSummary, prefix: str) -> Iterator[Chart]:
    scored = search.first_rung_scores()
    if not scored:
        return
    yield Chart(f"{prefix}-stopping", "How far each candidate went", partial(_draw_stopping, search=search))
    if any(each.accuracy is not None for each, _ in scored):
        draw = partial(_draw_agreement, search=search)
        yield Chart(f"{prefix}-score-accuracy", "Score against accuracy, where each stopped", draw)
    if importances := search.importances():
        values = {name: [share] for name, share in importances.items()}
        notes = [f"{share:.0%}" for share in importances.values()]
        draw = partial(
            draw_bars, values=values, measure="share of the score's variance (fANOVA)", notes=notes
        )
        title = f"What mattered at step {search.rungs[0]:,}"
        yield Chart(f"{prefix}-importances", title, draw, rows_height(len(values)))
    for name in search.arm.axes:
        draw_axis = partial(_draw_axis, search=search, scored=scored, name=name)
        yield Chart(f"{prefix}-{name}", f"Score at step {search.rungs[0]:,} against {name}", draw_axis)


def _kind(each: CandidateResult, search: SearchSummary) -> str:
    if each is search.winner:
        return "winner"
    if each.candidate.is_baseline:
        return "source-only"
    return "finished" if each.status == "done" else "stopped"


def _scatter(
    axes: Axes, search: SearchSummary, points: Sequence[tuple[CandidateResult, float, float]]
) -> dict[str, Any]:
    kinds = [_kind(each, search) for each, _, _ in points]
    handles = {}
    for kind, mark in _MARKS.items():
        if chosen := [(x, y) for (_, x, y), found in zip(points, kinds, strict=True) if found == kind]:
            handles[kind] = axes.scatter(*zip(*chosen, strict=True), linewidths=0, zorder=3, **mark)
    return handles


def _draw_stopping(axes: Axes, search: SearchSummary) -> None:
    curves = []
    for each in search.contenders:
        steps = search.plan.evaluation_steps(each.candidate.arm, each.candidate.setup.steps)
        scores = ((step, each.score_at(step)) for step in steps)
        if curve := [(step, score) for step, score in scores if score is not None]:
            curves.append((each, curve))
    for kind, mark in _MARKS.items():
        lines = [curve for each, curve in curves if _kind(each, search) == kind]
        axes.add_collection(
            LineCollection(lines, color=mark["color"], linewidth=2 if kind == "winner" else 0.9)
        )
    handles = _scatter(axes, search, [(each, *curve[-1]) for each, curve in curves])
    for rung in search.rungs[:-1]:
        axes.axvline(rung, color=DARK, linewidth=0.7, linestyle=":")
    xlabel = "training step (dotted: rungs)" if search.rungs[:-1] else "training step"
    axes.set(xlabel=xlabel, ylabel=search.plan.score)
    legend(axes, handles)


def _draw_agreement(axes: Axes, search: SearchSummary) -> None:
    measured = ((each, each.score, each.accuracy) for each in search.contenders)
    points = [
        (each, score, accuracy)
        for each, score, accuracy in measured
        if score is not None and accuracy is not None
    ]
    axes.set(xlabel=search.plan.score, ylabel="target accuracy (%)")
    legend(axes, _scatter(axes, search, points))


def _draw_axis(
    axes: Axes, search: SearchSummary, scored: Sequence[tuple[CandidateResult, float]], name: str
) -> None:
    axis = search.arm.axes[name]

    def place(each: CandidateResult) -> float:
        value = each.candidate.setup.settings[name]
        return axis.choices.index(value) if axis.choices else float(value)

    handles = _scatter(axes, search, [(each, place(each), score) for each, score in scored])
    if diverged := [
        place(each) for each in search.contenders if each.candidate.point and each.status == "diverged"
    ]:
        along_the_floor = axes.get_xaxis_transform()
        (handles["diverged"],) = axes.plot(
            diverged, [0.03] * len(diverged), "x", color=DARK, transform=along_the_floor
        )
    if axis.choices:
        axes.set_xticks(range(len(axis.choices)), [label(brief(choice)) for choice in axis.choices])
        axes.set_xlim(-0.5, len(axis.choices) - 0.5)
    elif axis.log:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if axis.high / axis.low <= 100 else (1,)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif axis.integer:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel=name, ylabel=search.plan.score)
    legend(axes, handles)
