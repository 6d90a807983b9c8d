"""DADA's Appendix A: source digits, and pictures that have their features or their pseudo domains'."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from sweeps.reports.charts.drawing import Chart, label
from sweeps.reports.comparison import Comparison

_PARTS = ("originals", "pictures", "priors", "residuals", "agreements")
_COLUMNS = 10


def pseudo_domain_pictures(comparison: Comparison) -> Iterator[Chart]:
    for number, arm in enumerate(comparison.arms):
        for run in (run for run in arm.runs if run.status == "done"):
            stored = {part: run.record.array(run.run, run.run.step, f"inversion_{part}") for part in _PARTS}
            if found := {part: array for part, array in stored.items() if array is not None}:
                title = f"Inverted features of {label(arm.name)}, {run.task.title}"
                yield Chart(
                    f"inversion-arm{number}-task{run.run.key.task}", title, partial(_draw, found=found), 2.3
                )


def _draw(axes: Axes, found: dict[str, NDArray[Any]]) -> None:
    rows = np.concatenate([found["originals"][None], found["pictures"]])[:, :_COLUMNS]
    count, _, channels, side, _ = rows.shape
    mosaic = rows.transpose(0, 3, 1, 4, 2).reshape(count * side, -1, channels)
    axes.imshow(((mosaic + 1) / 2).clip(0, 1), cmap="gray", vmin=0, vmax=1)
    lowest, nearest, highest = (f"γ = {prior:.2f}" for prior in found["priors"])
    names = ["source features (control)", lowest, f"{nearest}, nearest the target", highest]
    notes = [
        f"{name}\nresidual {residuals.mean():.2f}, same class {agreements.mean():.0%}"
        for name, residuals, agreements in zip(names, found["residuals"], found["agreements"], strict=True)
    ]
    axes.set_yticks((np.arange(count) + 0.5) * side, ["source image", *notes], fontsize=6.5)
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.grid(visible=False)
    axes.spines[:].set_visible(False)
