"""Asynchronous successive halving (Li et al. 2020), as a pure function of where candidates stand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Standing:
    """How far one candidate has come."""

    number: int
    scores: tuple[float, ...]
    """At each rung that all of its runs have reached, the mean over them."""
    begun: int
    """How many rungs at least one of its runs has trained towards."""
    out: bool
    """A run diverged or failed. The candidate keeps its place at the rungs that it had reached."""


def _ranked(standings: Sequence[Standing], rung: int) -> list[Standing]:
    """Those that have been scored at the rung, best first."""
    scored = (each for each in standings if len(each.scores) > rung)
    return sorted(scored, key=lambda each: (-each.scores[rung], each.number))


def promotions(
    standings: Sequence[Standing], rungs: int, reduction: float, *, all_drawn: bool, fewest: int = 1
) -> dict[int, int]:
    """For each candidate that is not out, the index of the rung that it may train to.

    A candidate is promoted if it is in the best 1/`reduction` of those sent to its rung, and a promotion is
    never taken back. When all have arrived at a rung, its best `fewest` go on even if that share is used up.
    """
    allowed = {each.number: 0 for each in standings if not each.out}
    complete = all_drawn
    for rung in range(rungs - 1):
        entered = [each for each in standings if each.out or allowed[each.number] == rung]
        ranked = _ranked(entered, rung)
        fell_short = sum(each.out and len(each.scores) == rung < max(each.begun, 1) for each in entered)
        leaders = ranked[: math.floor((len(ranked) + fell_short) / reduction)]
        already_on = [each for each in ranked if each.begun > rung + 1]
        going_on = [each for each in leaders + already_on if not each.out]
        complete = complete and all(each.out or len(each.scores) > rung for each in entered)
        if complete:
            going_on += [each for each in ranked if not each.out][:fewest]
        allowed |= {each.number: rung + 1 for each in going_on}
    return allowed


def hopeless(
    standings: Sequence[Standing], allowed: dict[int, int], total: int, reduction: float, fewest: int = 1
) -> set[int]:
    """Candidates that can never be promoted, even when all `total` have been tried: too many are ahead."""
    found: set[int] = set()
    for rung in range(max((len(each.scores) for each in standings), default=0)):
        ranked = _ranked(standings, rung)
        # Early arrivals go on against little competition, so a rung can see more than its share.
        still_to_come = total - len(_ranked(standings, 0)) + max(fewest, total / reduction**rung)
        arrivals = min(total, len(ranked) + still_to_come)
        # More than its share: the best of the rest stand in if all the leaders diverge.
        behind = ranked[math.floor(arrivals / reduction) + fewest :]
        found |= {each.number for each in behind if allowed.get(each.number) == rung == len(each.scores) - 1}
    return found


def synchronous_rungs(standings: Sequence[Standing], reduction: float) -> dict[int, int]:
    """How many rungs each candidate would have been scored at, had all of them arrived together.

    ASHA promotes early arrivals against few rivals. TPE is told this instead, so as not to be misled.
    """
    reached = {each.number: 0 for each in standings}
    rivals, rung = [each for each in standings if not each.out], 0
    while rivals := _ranked(rivals, rung):
        reached |= {each.number: rung + 1 for each in rivals}
        rivals, rung = rivals[: max(1, math.floor(len(rivals) / reduction))], rung + 1
    # If the true leaders have yet to train that far, the best that did keeps its rungs.
    furthest = max((len(each.scores) for each in standings if not each.out), default=0)
    if furthest > max(reached.values(), default=0):
        reached[_ranked([each for each in standings if not each.out], furthest - 1)[0].number] = furthest
    return reached
