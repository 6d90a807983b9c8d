"""Asynchronous successive halving (Li et al. 2020), as a pure function of where candidates stand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Standing:
    number: int
    scores: tuple[float, ...]
    """At each rung that all of its runs have reached, the mean over them."""
    begun: int
    """How many rungs at least one of its runs has trained towards."""
    out: bool
    """A run diverged or failed. The candidate then ranks last everywhere."""


def _leaders(entrants: Sequence[Standing], rung: int, reduction: float, *, at_least: int) -> set[int]:
    ranked = sorted(
        (each for each in entrants if not each.out), key=lambda each: (-each.scores[rung], each.number)
    )
    return {each.number for each in ranked[: max(at_least, math.floor(len(entrants) / reduction))]}


def entitlements(
    standings: Sequence[Standing], rungs: int, reduction: float, *, all_drawn: bool
) -> dict[int, int]:
    """For each candidate that is not out, the index of the rung that it may train to.

    A candidate goes on if it is among the best 1/`reduction` that have reached its rung, or has already
    gone on. Once no more can arrive at a rung, its best goes on however few there are.
    """
    allowed = {each.number: 0 for each in standings if not each.out}
    complete = all_drawn
    for rung in range(rungs - 1):
        expected = [each for each in standings if allowed.get(each.number) == rung]
        arrived = [each for each in expected if len(each.scores) > rung]
        complete = complete and len(arrived) == len(expected)
        fallen = [each for each in standings if each.out and max(each.begun, 1) > rung]
        leaders = _leaders(arrived + fallen, rung, reduction, at_least=int(complete))
        for each in arrived:
            if each.number in leaders or each.begun > rung + 1:
                allowed[each.number] = rung + 1
    return allowed


def hopeless(
    standings: Sequence[Standing], allowed: dict[int, int], total: int, reduction: float
) -> set[int]:
    """Candidates that wait at a rung behind more others than it will promote out of `total` candidates."""
    found: set[int] = set()
    for rung in range(max((len(each.scores) for each in standings), default=0)):
        arrived = [each for each in standings if len(each.scores) > rung and not each.out]
        places = max(1, math.floor(total / reduction ** (rung + 1)))
        behind = sorted(arrived, key=lambda each: (-each.scores[rung], each.number))[places:]
        found |= {each.number for each in behind if allowed[each.number] == rung == len(each.scores) - 1}
    return found


def merited_rungs(standings: Sequence[Standing], reduction: float) -> dict[int, int]:
    """How many rungs each candidate would have been scored at, had all of them arrived together.

    An early arrival goes on against little competition. That must not make its region look good.
    """
    merited = {each.number: 0 for each in standings}
    entrants, rung = list(standings), 0
    while entrants := [each for each in entrants if len(each.scores) > rung and not each.out]:
        merited |= {each.number: rung + 1 for each in entrants}
        leaders = _leaders(entrants, rung, reduction, at_least=1)
        entrants, rung = [each for each in entrants if each.number in leaders], rung + 1
    return merited
