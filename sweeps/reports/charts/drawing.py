"""What all charts share: their look, and how they are saved."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
DARK, GREY = "#333333", "#A6A6A6"
_COLOURS = (DARK, BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY)
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ECECEC",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "pdf.fonttype": 42,
    # A dollar sign in a user's name is not mathematics.
    "text.parse_math": False,
}
WIDTH, HEIGHT = 4.6, 3.2
_LONGEST_LABEL = 30
Curves = Sequence[Mapping[int, float]]
"""For each seed, step -> value."""


@dataclass(frozen=True)
class Chart:
    name: str
    """Of its files."""
    title: str
    draw: Callable[[Axes], None]
    height: float = HEIGHT


@contextmanager
def _styled() -> Iterator[None]:
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def render(chart: Chart, formats: Sequence[str], *, oracle: bool = False) -> dict[str, bytes]:
    with _styled():
        figure = Figure(figsize=(WIDTH, chart.height), layout="constrained")
        chart.draw(figure.add_subplot())
        title = textwrap.fill(f"{chart.title} (oracle)" if oracle else chart.title, 56)
        figure.suptitle(title, x=0.015, ha="left", fontsize=10, fontweight="bold")
        files = {}
        for suffix in formats:
            figure.savefig(file := io.BytesIO(), format=suffix, dpi=170)
            files[suffix] = file.getvalue()
            # The first format has settled the layout, which is the slow part.
            figure.set_layout_engine("none")
        return files


def label(name: str) -> str:
    text = " ".join(name.replace("->", "→").split())
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def legend(axes: Axes, entries: Mapping[str, Any]) -> None:
    """Below the chart, where it hides nothing."""
    labels = [label(name) for name in entries]
    across = max(1, min(4, 72 // (max(map(len, labels), default=0) + 7)))
    axes.figure.legend(list(entries.values()), labels, loc="outside lower center", ncols=across)


def legend_height(names: Sequence[str]) -> float:
    return HEIGHT + 0.09 * len(names)


def draw_curves(axes: Axes, series: Mapping[str, Curves], measure: str) -> None:
    """Each series as its mean over seeds, in a band of one standard deviation, as far as all seeds go."""
    lines = {}
    for (name, seeds), (dashes, colour) in zip(series.items(), cycle(product(("-", "--", ":"), _COLOURS))):
        steps = sorted(set.intersection(*map(set, seeds))) if seeds else []
        if not steps:
            continue
        values = np.array([[seed[step] for step in steps] for seed in seeds])
        mean = values.mean(0)
        (lines[name],) = axes.plot(steps, mean, dashes, color=colour, linewidth=1.5, marker="o", markersize=2)
        if len(seeds) > 1:
            deviation = values.std(0, ddof=1)
            axes.fill_between(
                steps, mean - deviation, mean + deviation, color=colour, alpha=0.13, linewidth=0
            )
    axes.set(xlabel="training step", ylabel=measure)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    legend(axes, lines)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Label the rows 0, 1, ... from the top down."""
    axes.set_yticks(range(len(names)), [label(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)


def rows_height(count: int) -> float:
    return 1.3 + 0.28 * count


def draw_bars(axes: Axes, values: Mapping[str, Sequence[float]], measure: str, notes: Sequence[str]) -> None:
    """A bar for each name's mean, with a dot for each of its values and a note at its end."""
    for row, (seeds, note) in enumerate(zip(values.values(), notes, strict=True)):
        axes.barh(row, np.mean(seeds), color=SKY, height=0.65)
        if len(seeds) > 1:
            axes.plot(seeds, [row] * len(seeds), "o", color=DARK, markersize=2.5)
        axes.annotate(note, (max(seeds), row), (5, 0), textcoords="offset points", va="center", fontsize=8)
    name_rows(axes, list(values))
    axes.set_xlabel(measure)
    axes.margins(x=0.3)
