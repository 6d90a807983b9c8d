"""What is given up by selecting without target labels, and by stopping early. See benchmarks/pools.py.

python -m benchmarks.selection SWEEP...
"""

import argparse
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from scipy.stats import rankdata

from sweeps.record.store import Record
from sweeps.reports.results import Results, RunResult
from sweeps.reports.selection import Replay
from sweeps.search.asha import Standing, promotions
from sweeps.spaces.schema import Options
from uda_core.selection.scores import SCORES, plain_class_ami

Values = NDArray[np.float64]
DEFAULT = "geometry"
SCHEDULES = ((Options().rungs, Options().reduction), ((0.25, 0.5), 2), ((0.125, 0.375), 3))
_ARRIVAL_ORDERS = 50
_COLLAPSED = 0.5


@dataclass(frozen=True)
class Pool:
    title: str
    replay: Replay
    runs: list[RunResult]

    @property
    def finished(self) -> list[RunResult]:
        return [run for run in self.runs if run.status == "done"]

    @property
    def accuracies(self) -> Values:
        return np.array([run.accuracy for run in self.finished])

    def scores(self, name: str) -> Values:
        return np.array([self.replay.score(run, name, run.run.step) for run in self.finished])

    def agreement(self) -> Values:
        """With the majority's prediction, as in EnsV (Hu et al. 2023)."""
        votes = np.array(
            [self.replay.outputs(run, run.run.step).target_logits.argmax(1) for run in self.finished]
        )
        return np.mean(votes == [np.bincount(row).argmax() for row in votes.T], axis=1)

    def ensemble_accuracy(self, count: int) -> float:
        """Of what `export --top` writes."""
        best = [self.finished[place] for place in np.argsort(-self.scores(DEFAULT), kind="stable")[:count]]
        name = "test_logits" if best[0].task.test_data else "target_logits"
        opinions = sum(softmax(run.record.array(run.run, run.run.step, name), axis=1) for run in best)
        return best[0].truth.accuracy(best[0].run.key.task, np.argmax(opinions, axis=1))


RULES: dict[str, Callable[[Pool], Values]] = {
    **{name: partial(Pool.scores, name=name) for name in SCORES},
    "plain ClassAMI": lambda pool: np.array(
        [plain_class_ami(pool.replay.outputs(run, run.run.step)) for run in pool.finished]
    ),
    "mean rank": lambda pool: sum(
        rankdata(pool.scores(name)) for name in ("class_ami", "source_accuracy", "bnm")
    ),
    "agreement": Pool.agreement,
    "agreement + bnm": lambda pool: pool.agreement() + pool.scores("bnm"),
}


def pools_in(folder: Path) -> Iterator[Pool]:
    """A search's pool is its candidates on the seed that judged them."""
    results = Results(Record(folder))
    replay, seed = Replay(results), results.plan.seed
    for number, task in enumerate(results.plan.tasks):
        runs = [run for run in results.all_runs() if run.run.key[1:] == (number, seed)]
        yield Pool(f"{folder.name}: {task.name}", replay, runs)


def stopped_early(pool: Pool, shares: tuple[float, ...], reduction: float) -> tuple[float, float]:
    """The winner's accuracy and the share of the steps, when candidates come to ASHA in random orders."""
    steps = pool.runs[0].candidate.setup.steps
    rungs = [round(share * steps) for share in (*shares, 1)]
    reached = [
        [rung for rung in rungs if rung in {each.step for each in run.run.evaluations}] for run in pool.runs
    ]
    scores = [
        [pool.replay.score(run, DEFAULT, rung) for rung in own]
        for run, own in zip(pool.runs, reached, strict=True)
    ]
    outcomes = []
    for order in (
        random.Random(seed).sample(range(len(scores)), len(scores)) for seed in range(_ARRIVAL_ORDERS)
    ):
        begun: dict[int, int] = {}
        while True:
            standings = [
                Standing(n, tuple(scores[n][:far]), far, far > len(scores[n])) for n, far in begun.items()
            ]
            allowed = promotions(standings, len(rungs), reduction, all_drawn=not order)
            owed = [number for number, rung in allowed.items() if rung >= begun[number]]
            if not owed and not order:
                break
            number = owed[0] if owed else order.pop()
            begun[number] = begun.get(number, 0) + 1
        ends = [number for number, far in begun.items() if far == len(rungs) == len(scores[number])]
        trained = sum(min(rungs[far - 1], pool.runs[number].run.step) for number, far in begun.items())
        winner = pool.runs[max(ends, key=lambda number: scores[number][-1])]
        outcomes.append((winner.accuracy, trained / sum(run.run.step for run in pool.runs)))
    return tuple(np.mean(outcomes, axis=0))


def line(title: str, values: list[float], more: str = "") -> None:
    print(
        f"{title:28}" + "".join(f"{value:7.1f}" for value in values) + f"{np.mean(values):8.2f}  {more}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="+", type=Path)
    parser.add_argument("--regret-only", action="store_true", help="for sweeps with too few evaluations")
    pools = [pool for folder in parser.parse_args().sweeps for pool in pools_in(folder)]
    for number, pool in enumerate(pools, start=1):
        collapsed = sum(pool.accuracies < _COLLAPSED * pool.accuracies.max())
        diverged = len(pool.runs) - len(pool.finished)
        print(f"{number}. {pool.title}: {len(pool.runs)} runs, {diverged} diverged, {collapsed} collapsed")
    best = np.array([pool.accuracies.max() for pool in pools])
    plain = np.array(
        [
            next(run.accuracy for run in pool.runs if run.candidate.setup.method == "source_only")
            for pool in pools
        ]
    )
    line("oracle's accuracy", list(best))
    line("source-only's", list(plain))

    print("\nRegret")
    picked = {
        name: np.array([pool.accuracies[rule(pool).argmax()] for pool in pools])
        for name, rule in RULES.items()
    }
    picked["a random pick"] = np.array([pool.accuracies.mean() for pool in pools])
    for name, accuracies in picked.items():
        line(name, list(best - accuracies), f"at worst {min(accuracies - plain):+.1f} against source-only")

    print(f"\nGain of an ensemble over the best run by {DEFAULT}")
    for count in (3, 5):
        line(
            f"top {count}",
            [
                pool.ensemble_accuracy(count) - alone
                for pool, alone in zip(pools, picked[DEFAULT], strict=True)
            ],
        )

    if parser.parse_args().regret_only:
        return
    print("\nLoss from stopping early")
    for shares, reduction in SCHEDULES:
        accuracies, steps = np.array([stopped_early(pool, shares, reduction) for pool in pools]).T
        line(
            f"1 in {reduction:g} at {list(shares)}",
            list(picked[DEFAULT] - accuracies),
            f"{steps.mean():.0%} of the steps",
        )


if __name__ == "__main__":
    main()
