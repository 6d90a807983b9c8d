"""Charts that compare arms."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean

from matplotlib.axes import Axes

from sweeps.reports.charts.drawing import (
    BLUE,
    DARK,
    GREY,
    VERMILION,
    Chart,
    Curves,
    draw_curves,
    legend_height,
    name_rows,
    rows_height,
)
from sweeps.reports.comparison import Comparison
from sweeps.reports.results import RunResult
from sweeps.reports.statistics import Difference

Reading = Callable[[RunResult], dict[int, float]]
# As many as Office-Home has. Each chart takes a good part of a second, and nobody reads ninety.
_MOST_TASKS_DRAWN = 12


def measure_label(comparison: Comparison) -> str:
    return "target accuracy (%)" if comparison.measures_accuracy else f"{comparison.plan.score} score"


def arm_curves(comparison: Comparison, task: int, read: Reading) -> dict[str, Curves]:
    """What `read` finds in each arm's runs on one task."""
    return {arm.name: [read(run) for run in arm.runs_on(task)] for arm in comparison.arms}


def curve_charts(
    comparison: Comparison, name: str, title: str, measure: str, read: Reading
) -> Iterator[Chart]:
    """A chart for each task on which there is something to draw."""
    for task in comparison.tasks:
        series = arm_curves(comparison, task, read)
        if any(seeds and all(seeds) for seeds in series.values()):
            heading = f"{title}, {comparison.plan.tasks[task].title}"
            draw = partial(draw_curves, series=series, measure=measure)
            yield Chart(f"{name}-task{task}", heading, draw, legend_height(list(series)))


def learning_curves(comparison: Comparison) -> Iterator[Chart]:
    def read(run: RunResult) -> dict[int, float]:
        measure = (
            run.accuracy_at if comparison.measures_accuracy else partial(run.run.score, comparison.plan.score)
        )
        values = {each.step: measure(each.step) for each in run.run.evaluations}
        return {step: value for step, value in values.items() if value is not None}

    # Curves of one point would only repeat the table.
    if all(len(run.run.evaluations) < 2 for arm in comparison.arms for run in arm.runs):
        return
    title, measure = "Accuracy" if comparison.measures_accuracy else "Score", measure_label(comparison)
    if len(comparison.tasks) <= _MOST_TASKS_DRAWN:
        yield from curve_charts(comparison, "curves", title, measure, read)
        return
    series = {
        arm.name: [
            _mean_curve([read(run) for run in arm.runs if run.run.key.seed == seed])
            for seed in dict.fromkeys(run.run.key.seed for run in arm.runs)
        ]
        for arm in comparison.arms
    }
    draw = partial(draw_curves, series=series, measure=measure)
    yield Chart(
        "curves", f"{title}, mean of {len(comparison.tasks)} tasks", draw, legend_height(list(series))
    )


def _mean_curve(curves: Curves) -> dict[int, float]:
    """As far as all of them go."""
    steps = set.intersection(*map(set, curves))
    return {step: fmean(curve[step] for curve in curves) for step in steps}


def paired_differences(comparison: Comparison) -> Iterator[Chart]:
    found = {arm.name: comparison.difference(arm) for arm in comparison.arms}
    differences = {name: difference for name, difference in found.items() if difference}
    if not any(difference.interval for difference in differences.values()):
        return
    against = comparison.shared_reference or "each arm's reference"
    unit = "points of accuracy" if comparison.measures_accuracy else measure_label(comparison)
    draw = partial(_draw_differences, differences=differences, unit=unit)
    yield Chart(
        "differences", f"Difference from {against}, with 95% intervals", draw, rows_height(len(differences))
    )


def _draw_differences(axes: Axes, differences: dict[str, Difference], unit: str) -> None:
    axes.axvline(0, color=DARK, linewidth=0.8)
    for row, difference in enumerate(differences.values()):
        colour = {1: BLUE, -1: VERMILION, 0: GREY}[difference.sign]
        axes.errorbar(difference.mean, row, xerr=difference.margin, fmt="o", color=colour, capsize=3)
    name_rows(axes, list(differences))
    axes.set_xlabel(unit)
