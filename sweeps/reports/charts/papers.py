"""The papers' own figures, which a space asks for under `figures:`."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean, median
from typing import Any

from numpy.typing import NDArray

from sweeps.reports.charts.arms import arm_curves, curve_charts
from sweeps.reports.charts.drawing import Chart, draw_bars, draw_curves, rows_height
from sweeps.reports.charts.inversion import pseudo_domain_pictures
from sweeps.reports.comparison import Comparison
from sweeps.reports.results import RunResult
from sweeps.spaces.schema import FigureName
from uda_core.diagnostics.probes import a_distance, combined_risk

_LEAST_ROWS_TO_PROBE = 4


def stored_features(run: RunResult, step: int) -> tuple[NDArray[Any], NDArray[Any]] | None:
    source, target = (run.record.array(run.run, step, f"{side}_features") for side in ("source", "target"))
    if source is None or target is None or min(len(source), len(target)) < _LEAST_ROWS_TO_PROBE:
        return None
    return source, target


def _combined_risk(comparison: Comparison) -> Iterator[Chart]:
    def read(run: RunResult) -> dict[int, float]:
        source_labels, target_labels = (
            run.truth.labels(run.run.key.task, side).numbers for side in ("source", "target")
        )
        risks = {}
        for step in (evaluation.step for evaluation in run.run.evaluations):
            if features := stored_features(run, step):
                source, target = features
                known = target_labels[: len(target)] >= 0
                labelled = target[known], target_labels[: len(target)][known]
                if known.sum() >= _LEAST_ROWS_TO_PROBE:
                    risks[step] = combined_risk(source, source_labels[: len(source)], *labelled)
        return risks

    return curve_charts(comparison, "combined-risk", "Combined risk", "held-out source + target error", read)


def _finished_values(
    comparison: Comparison, read: Callable[[RunResult], float | None]
) -> dict[str, list[float]]:
    """Only arms whose every run finished, so that no mean leaves a run out."""
    finished = [arm for arm in comparison.arms if arm.runs and not arm.average.problems]
    values = {arm.name: [value for run in arm.runs if (value := read(run)) is not None] for arm in finished}
    return {name: found for name, found in values.items() if found}


def _a_distance(comparison: Comparison) -> Iterator[Chart]:
    def read(run: RunResult) -> float | None:
        features = stored_features(run, run.run.step)
        return a_distance(*features) if features else None

    if values := _finished_values(comparison, read):
        notes = [f"{fmean(found):.2f}" for found in values.values()]
        draw = partial(draw_bars, values=values, measure="A-distance (0 to 2)", notes=notes)
        yield Chart(
            "a-distance", "A-distance between the domains' final features", draw, rows_height(len(values))
        )


def _pseudo_target_mmd(comparison: Comparison) -> Iterator[Chart]:
    def read(run: RunResult, term: str) -> dict[int, float]:
        return {each.step: each.terms[term] for each in run.run.evaluations if term in each.terms}

    terms = {"to the target": "pseudo_target_mmd", "to each other": "pseudo_pairwise_mmd"}
    for task in comparison.tasks:
        series = {
            (f"{arm}: " if len(comparison.arms) > 1 else "") + name: seeds
            for name, term in terms.items()
            for arm, seeds in arm_curves(comparison, task, partial(read, term=term)).items()
            if seeds and all(seeds)
        }
        if series:
            title = f"MMD of the pseudo domains, {comparison.plan.tasks[task].title}"
            yield Chart(
                f"pseudo-mmd-task{task}", title, partial(draw_curves, series=series, measure="squared MMD")
            )


def _step_time(comparison: Comparison) -> Iterator[Chart]:
    def read(run: RunResult) -> float:
        # The first steps warm caches up.
        evaluations = run.run.evaluations[1:] or run.run.evaluations
        return 1000 * median(evaluation.step_seconds for evaluation in evaluations)

    if values := _finished_values(comparison, read):
        first, *others = (fmean(found) for found in values.values())
        notes = [f"{first:,.1f}", *(f"{mean:,.1f} ({mean / first - 1:+.0%})" for mean in others)]
        draw = partial(draw_bars, values=values, measure="milliseconds", notes=notes)
        yield Chart("step-time", "Time of a training step", draw, rows_height(len(values)))


_FIGURES: dict[FigureName, Callable[[Comparison], Iterator[Chart]]] = {
    "combined_risk": _combined_risk,
    "a_distance": _a_distance,
    "pseudo_target_mmd": _pseudo_target_mmd,
    "step_time": _step_time,
    "pseudo_domain_pictures": pseudo_domain_pictures,
}


def requested_figures(comparison: Comparison) -> Iterator[Chart]:
    for name in comparison.plan.presentation.figures:
        yield from _FIGURES[name](comparison)
