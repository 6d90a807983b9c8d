"""Does a search's stated range hold the truly best γ? Replays searches on full grids of five seeds.

python -m benchmarks.ranges RECORD...   # each from `run --space benchmarks/gamma_grid.yaml`
"""

import sys
from itertools import combinations, compress
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ttest_rel

from sweeps.reports.ranges import as_good
from sweeps.search.surface import Scored, Surface
from sweeps.spaces.definition import Axis

RUNGS, REDUCTION = (0.25, 0.5, 1.0), 3


def replay(scores: pd.DataFrame, seeds: tuple[int, ...]) -> tuple[list[Scored], float]:
    """Successive halving over the grid's values: what it sees, and its winner."""
    going, seen = list(scores.index), []
    for share in RUNGS:
        at_rung = scores[share].loc[going, list(seeds)]
        seen += [Scored({"gamma": g}, s, share, score) for (g, s), score in at_rung.stack().items()]
        going = list(at_rung.mean(axis=1).nlargest(max(1, len(going) // REDUCTION)).index)
    return seen, going[0]


def check(folder: Path, search_seeds: int) -> list[str]:
    history = pd.read_parquet(folder / "history.parquet").query("method == 'emixnet'")
    history["gamma"] = history.arm.str.removeprefix("gamma=").astype(float)
    history["share"] = history.step / history.step.max()
    scores, accuracies = (
        history.pivot_table(name, "gamma", ["share", "seed"]) for name in ("score", "target_accuracy")
    )
    last = accuracies[1.0]
    means, best = last.mean(axis=1), last.mean(axis=1).idxmax()
    behind = means.index[means < means[best] - 1]
    worse = {g for g in behind if ttest_rel(last.loc[best], last.loc[g]).pvalue < 0.05}
    axis, holds, left_out, regrets = Axis(choices=tuple(means.index)), [], [], []
    for seeds in combinations(last.columns, search_seeds):
        seen, winner = replay(scores, seeds)
        kept = set(compress(*as_good(Surface({"gamma": axis}, seen), "gamma", axis, {"gamma": winner})))
        holds.append(best in kept)
        left_out += [g not in kept for g in worse]
        regrets.append(means[best] - means[winner])
    first_rung = scores[RUNGS[0]].mean(axis=1).idxmax()
    counts = (f"{sum(each)} of {len(each)}" for each in (holds, left_out))
    return [
        folder.name,
        str(search_seeds),
        f"{best:g}",
        f"{first_rung:g}",
        *counts,
        f"{np.mean(regrets):.1f}",
    ]


def main() -> None:
    header = ["Data", "Seeds", "Best γ", "First rung's best", "Range holds it", "Worse left out", "Regret"]
    rows = [check(Path(folder), seeds) for seeds in (1, 2) for folder in sys.argv[1:]]
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
