"""A search's answer: which values of each setting are as good as the best, and which candidates tie."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np

from sweeps.record.store import Record
from sweeps.reports.standings import brief
from sweeps.search.surface import Scored, Surface, choices_in_order, is_ordered
from sweeps.spaces.definition import Arm, Axis, Point
from uda_core.errors import some_of
from uda_core.settings import Value

_SURE, _SURE_OF_A_LEAD = 0.75, 0.95
_STOPS = 25
_FEWEST_CANDIDATES = 4
# The work grows with the cube of this.
_MOST_SCORES = 200


def as_good(surface: Surface, name: str, axis: Axis, leader: Point) -> tuple[list[Value], list[bool]]:
    """Values along the axis, with the leader's other settings, and whether each may be as good as the best.

    A value is worse if it is probably behind the best by more than a run's luck.
    """
    values = _stops(axis, leader[name])
    draws = surface.draws([leader | {name: value} for value in values])
    behind = (draws.max(axis=1, keepdims=True) - draws > 1).mean(axis=0)
    good = behind < _SURE
    good[[int(behind.argmin()), values.index(leader[name])]] = True
    if is_ordered(axis):
        places = np.flatnonzero(good)
        good[places[0] : places[-1]] = True
    return values, good.tolist()


def _stops(axis: Axis, leader: Value) -> list[Value]:
    if axis.choices:
        return choices_in_order(axis)
    span = (axis.low, axis.high, _STOPS)
    spaced = np.geomspace(*span) if axis.log else np.linspace(*span)
    rounded = (round(each) if axis.integer else float(f"{each:.2g}") for each in spaced[1:-1].tolist())
    ends = map(int, (axis.low, axis.high)) if axis.integer else (axis.low, axis.high)
    return sorted({*ends, leader, *(each for each in rounded if each in axis)})


def _sentence(name: str, axis: Axis, values: Sequence[Value], good: Sequence[bool]) -> str:
    shown = [brief(value) for value in values]
    kept = list(compress(shown, good))
    if all(good):
        span = f"from {kept[0]} to {kept[-1]}" if is_ordered(axis) else f"({some_of(kept)})"
        return f"{name}: its values {span} cannot be told apart."
    if is_ordered(axis):
        ends = [f"below {kept[0]}"] * (not good[0]) + [f"above {kept[-1]}"] * (not good[-1])
        worse, best = " or ".join(ends), f"{kept[0]} to {kept[-1]}"
    else:
        worse, best = some_of([each for each in shown if each not in kept]), some_of(kept)
    verdict = f"{best} cannot be told apart" if kept[1:] else f"{kept[0]} is best"
    return f"{name} matters: {verdict}; {worse} is worse."


def statements(axes: Mapping[str, Axis], scored: Sequence[Scored], finishers: Sequence[Point]) -> list[str]:
    """`finishers` trained to the end, and the first of them leads."""
    surface, (leader, *others) = Surface(axes, scored), finishers
    ranges = {name: as_good(surface, name, axis, leader) for name, axis in axes.items() if axis.size > 1}
    lines = [_sentence(name, axes[name], *found) for name, found in ranges.items()]
    draws = surface.draws(finishers)
    tied = list(compress(others, (draws[:, :1] > draws[:, 1:]).mean(axis=0) < _SURE_OF_A_LEAD))
    # A tie is called more readily than a value is kept, and no value may be both tied and worse.
    for name, found in ranges.items() if len(axes) == 1 else ():
        tied = [point for point in tied if _is_kept(point[name], axes[name], list(compress(*found)))]
    if tied:
        if len(axes) == 1:
            lines.append(f"{_named(leader)} ties with {some_of([*map(_named, tied)])}.")
        else:
            lines.append(f"The leader ties with {len(tied)} of the {len(others)} others that finished.")
    return lines


def _is_kept(value: Value, axis: Axis, kept: Sequence[Value]) -> bool:
    return float(kept[0]) <= float(value) <= float(kept[-1]) if is_ordered(axis) else value in kept


def _named(point: Point) -> str:
    return " ".join(f"{name}={brief(value)}" for name, value in point.items())


def search_answer(record: Record, arm: Arm) -> list[str]:
    """Empty until the search has ended, or if it tried too little."""
    on_axes = [each for each in record.contenders(arm) if each.point]
    ranked = {each.number: each.point for each in (*record.leaders(arm), *record.finishers(arm))}
    finishers = [point for point in ranked.values() if point][:_STOPS]
    if not record.outcome or not finishers or len(on_axes) < _FEWEST_CANDIDATES:
        return []
    scored = list(_scores(record, arm))
    # The leader's, and an even sample of the rest.
    stride = -(-len(scored) // _MOST_SCORES)
    sampled = [finishers[0], *(each.point for each in on_axes[::stride])]
    return statements(
        arm.axes, [each for each in scored if each.point in sampled][: 2 * _MOST_SCORES], finishers
    )


def _scores(record: Record, arm: Arm) -> Iterator[Scored]:
    """A run that diverged counts as the worst score that was seen."""
    plan, rungs = record.plan, record.plan.rung_steps(arm)
    found, diverged = [], []
    for candidate in record.contenders(arm):
        for seed in (*plan.choosing_seeds_of(arm.name), *plan.final_seeds) if candidate.point else ():
            runs = record.runs_of(candidate, [seed])
            for rung in rungs:
                score = record.mean_score(runs, rung)
                each = Scored(candidate.point or {}, seed, rung / rungs[-1], score or 0)
                if score is None:
                    diverged += [each] * any(run.diverged for run in runs)
                    break
                found.append(each)
    yield from found
    worst = min(each.score for each in found)
    yield from (each._replace(score=worst) for each in diverged)
