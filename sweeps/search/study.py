"""The Optuna study of one arm, rebuilt from the record for each new candidate."""

import math
from collections.abc import Sequence

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from sweeps.record.schema import Candidate
from sweeps.record.store import Record
from sweeps.search.asha import Standing, synchronous_rungs
from sweeps.spaces.definition import Arm, Axis, Point
from uda_core.files import digest

_RANDOM_CANDIDATES = 6
_DRAWS_FOR_A_NEW_POINT = 50
optuna.logging.set_verbosity(optuna.logging.WARNING)


def distributions(arm: Arm) -> dict[str, BaseDistribution]:
    return {name: _distribution(axis) for name, axis in arm.axes.items()}


def _distribution(axis: Axis) -> BaseDistribution:
    if axis.choices:
        return CategoricalDistribution(axis.choices)
    if axis.integer:
        return IntDistribution(int(axis.low), int(axis.high), log=axis.log)
    return FloatDistribution(axis.low, axis.high, log=axis.log)


def standing(record: Record, arm: Arm, candidate: Candidate) -> Standing:
    runs = record.judging_runs(candidate)
    rungs = record.plan.rung_steps(arm)
    scores = (record.mean_score(runs, rung) for rung in rungs)
    furthest = max(run.step for run in runs)
    return Standing(
        number=candidate.number,
        scores=tuple(score + record.head_start(candidate) for score in scores if score is not None),
        begun=sum(furthest > start for start in (0, *rungs[:-1])),
        out=any(run.diverged or run.failure for run in runs),
    )


def trials(record: Record, arm: Arm, standings: Sequence[Standing]) -> list[FrozenTrial]:
    """The candidates as Optuna trials.

    TPE ranks complete trials first, then pruned ones by rung and score, then those with no score.
    """
    rungs = record.plan.rung_steps(arm)
    fair_rungs = synchronous_rungs(standings, record.plan.reduction)
    told = []
    for each in standings:
        candidate = record.candidates[each.number]
        scores = dict(zip(rungs, each.scores[: fair_rungs[each.number]], strict=False))
        if each.out:
            # Divergence counts against a region. A failure, such as a lost machine, says nothing about it.
            diverged = any(run.diverged for run in record.judging_runs(candidate))
            state = TrialState.PRUNED if diverged else TrialState.FAIL
        elif not scores:
            state = TrialState.RUNNING
        else:
            state = TrialState.COMPLETE if len(scores) == len(rungs) else TrialState.PRUNED
        trial = create_trial(
            state=state,
            value=each.scores[-1] if state == TrialState.COMPLETE else None,
            params=candidate.point,
            distributions=distributions(arm),
            intermediate_values=scores,
            user_attrs={"candidate": each.number},
        )
        told.append(trial)
    return told


def should_wait(record: Record, standings: Sequence[Standing]) -> bool:
    """Whether to hold the next candidate back until more of those that are training have a score.

    Otherwise a large cluster would start them all at once, and TPE would choose none. So at most half
    go ahead blind, and each of the rest needs one more result.
    """
    scored = sum(bool(each.scores or each.out) for each in standings)
    drawn = sum(record.candidates[each.number].proposed for each in standings)
    blind = max(_RANDOM_CANDIDATES, math.ceil(record.plan.samples / 2))
    if record.plan.sampler != "tpe" or drawn < blind or scored == len(standings):
        return False
    return scored < _RANDOM_CANDIDATES or drawn >= blind + scored


def propose(record: Record, arm: Arm, standings: Sequence[Standing]) -> tuple[Point | None, bool]:
    """The next point, and whether TPE chose it. An untried start comes first. None if all are tried."""
    tried = [record.candidates[each.number].point or {} for each in standings]
    untried = (point for point in arm.first_points if not any(point.items() <= old.items() for old in tried))
    start = next(untried, {})
    seed = int(digest(record.plan.seed, arm.name, len(tried)), 16) % 2**32
    tpe = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_CANDIDATES)
    sampler = tpe if record.plan.sampler == "tpe" else optuna.samplers.RandomSampler(seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.add_trials(trials(record, arm, standings))
    point: Point = study.ask(distributions(arm)).params | start
    if point not in tried:
        known = len(study.get_trials(states=(TrialState.COMPLETE, TrialState.PRUNED)))
        return point, sampler is tpe and known >= _RANDOM_CANDIDATES and len(start) < len(point)
    # Only discrete axes repeat a point.
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
    draws = (study.ask(distributions(arm)).params for _ in range(_DRAWS_FOR_A_NEW_POINT + 10 * len(tried)))
    return next((point for point in draws if point not in tried), None), False
