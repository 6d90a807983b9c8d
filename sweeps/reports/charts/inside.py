"""Charts that look inside one arm: its confusions, and its features before and after training."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.manifold import TSNE

from sweeps.reports.charts.drawing import BLUE, ORANGE, WIDTH, Chart, label, legend
from sweeps.reports.charts.papers import stored_features
from sweeps.reports.classes import confusions
from sweeps.reports.comparison import ComparedArm, Comparison

_MOST_CLASSES_DRAWN = 400
_MOST_CLASSES_NAMED = 35
_ROWS_IN_A_PICTURE = 250


def confusion_matrix(comparison: Comparison, arm: ComparedArm) -> Iterator[Chart]:
    """Of the first task that has labels."""
    task = comparison.plan.tasks[comparison.tasks[0]]
    if len(task.classes) <= _MOST_CLASSES_DRAWN and (counts := confusions(arm.runs_on(comparison.tasks[0]))):
        title = f"Confusions of {label(arm.name)}, {task.title}"
        yield Chart(
            "confusions", title, partial(_draw_confusions, counts=counts, classes=task.classes), 0.9 * WIDTH
        )


def _draw_confusions(axes: Axes, counts: Counter[tuple[int, int]], classes: tuple[str, ...]) -> None:
    matrix = np.zeros((len(classes), len(classes)))
    for place, rows in counts.items():
        matrix[place] = rows
    image = axes.imshow(
        100 * matrix / matrix.sum(1, keepdims=True).clip(min=1), cmap="Blues", vmin=0, vmax=100
    )
    names = [label(name) for name in classes] if len(classes) <= _MOST_CLASSES_NAMED else []
    size, long = 8 if len(names) <= 12 else 5.5, any(len(name) > 2 for name in names)
    axes.set_xticks(range(len(names)), names, rotation=90 if long else 0, fontsize=size)
    axes.set_yticks(range(len(names)), names, fontsize=size)
    axes.set(xlabel="predicted class", ylabel="true class")
    axes.tick_params(length=0)
    axes.grid(visible=False)
    axes.figure.colorbar(image, ax=axes, shrink=0.7, label="% of the true class")


def feature_pictures(arm: ComparedArm) -> Iterator[Chart]:
    run = next((run for run in arm.runs if run.status == "done" and stored_features(run, 0)), None)
    if run is None:
        return
    for moment, step in (("before", 0), ("after", run.run.step)):
        if features := stored_features(run, step):
            title = f"Features of {label(arm.name)} {moment} training, {run.task.title}"
            yield Chart(f"features-{moment}", title, partial(_draw_features, domains=features), 0.9 * WIDTH)


def _draw_features(axes: Axes, domains: tuple[NDArray[Any], NDArray[Any]]) -> None:
    source, target = (features[:_ROWS_IN_A_PICTURE].astype(np.float32) for features in domains)
    rows = np.concatenate([source, target])
    layout = TSNE(
        perplexity=min(30, len(rows) / 3), max_iter=500, init="random", random_state=0
    ).fit_transform(rows)
    (x, y), split = layout.T, len(source)
    handles = {
        "source": axes.scatter(x[:split], y[:split], color=BLUE, s=11, alpha=0.75, linewidths=0),
        "target": axes.scatter(
            x[split:], y[split:], color=ORANGE, s=14, alpha=0.75, linewidths=0, marker="^"
        ),
    }
    axes.set_axis_off()
    legend(axes, handles)
