"""What each score and each stopping rule gives up, replayed on pools of runs that were trained in full."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.shifts.means import by_answer, harms, left_out, mean, print_table
from benchmarks.shifts.parts import Sweep
from benchmarks.shifts.searches import HARM
from sweeps.record.store import Record
from sweeps.reports.results import Results, RunResult
from sweeps.reports.selection import Replay
from sweeps.search.asha import Standing, promotions
from uda_core.selection.fit import NEIGHBOUR_WEIGHT, fit_terms
from uda_core.selection.scores import FITS, SCORES, SEPARATION_WEIGHT

Weights = tuple[float, float, float]
"""Of the source's class centres, the neighbours, and the separation."""
_FIT = 1 + NEIGHBOUR_WEIGHT
SHIPPED: dict[str, Weights] = {
    "class_fit": (1, NEIGHBOUR_WEIGHT, _FIT * SEPARATION_WEIGHT),
    "cluster_fit": (0, 1, 1),
}
WEIGHTS = [
    *((1, NEIGHBOUR_WEIGHT, _FIT * each) for each in (0, 0.125, 0.25, 0.5, 1)),
    *((0, 1, each) for each in (0.5, 1, 2)),
]
SCHEDULES = (((0.25, 0.5), 6), ((0.25, 0.5), 3), ((0.5,), 4), ((0.25, 0.5), 2), ((), 2))
HEAD_STARTS = (0, 0.005, 0.01, 0.02, 0.04)


class Pool:
    def __init__(self, folder: Path) -> None:
        results = Results(Record(folder))
        self.record, self._replay = results.record, Replay(results)
        self.runs = [run for run in results.all_runs() if run.status == "done" and not run.run.members]
        self._terms = {}
        for run in self.runs:
            for each in run.run.evaluations:
                seen = self._replay.outputs(run, each.step)
                terms = fit_terms(seen.target_logits.argmax(1), seen.geometry)
                self._terms[run.run.key, each.step] = (*terms, each.scores["class_ami"])

    def fit(self, weights: Weights, run: RunResult, step: int | None = None) -> float:
        terms = self._terms[run.run.key, step or run.run.step]
        return sum(weight * term for weight, term in zip(weights, terms, strict=True)) / sum(weights)

    def picks(self) -> dict[tuple, float]:
        """The accuracy of the run that each score likes best."""
        rules: dict[tuple, Callable] = {("weights", *each): partial(self.fit, each) for each in WEIGHTS}
        rules |= {("score", name): partial(self.fit, each) for name, each in SHIPPED.items()}
        for name in (name for name in SCORES if name not in FITS):
            rules["score", name] = lambda run, name=name: run.run.score(name, run.run.step)
        outputs = {run.run.key: self._replay.outputs(run, run.run.step) for run in self.runs}
        consensus = sum(each.target_probabilities for each in outputs.values()).argmax(1)
        rules["score", "EnsV"] = lambda run: (
            outputs[run.run.key].target_logits.argmax(1) == consensus
        ).mean()
        found = {key: max(self.runs, key=rule).accuracy for key, rule in rules.items()}
        accuracies = [run.accuracy for run in self.runs]
        return found | {("score", "a random run"): fmean(accuracies), ("oracle",): max(accuracies)}

    def searches(self, weights: Weights) -> dict[tuple, float]:
        """The winner's accuracy under each stopping rule and head start, and the share of the steps."""
        found = {("paper",): next(run.accuracy for run in self.runs if run.candidate.role == "paper")}
        for schedule in SCHEDULES:
            for head_start in HEAD_STARTS:
                key = (schedule, head_start)
                found["winner", *key], found["steps", *key] = self._search(weights, head_start, *schedule)
        return found

    def _search(
        self, weights: Weights, head_start: float, shares: tuple, reduction: float
    ) -> tuple[float, float]:
        """Candidates arrive one at a time, in the order in which they were drawn."""
        plan = self.record.plan
        (arm,), steps = plan.arms, [each.step for each in self.runs[0].run.evaluations]
        wanted = plan.model_copy(update={"rungs": shares}).rung_steps(arm)
        rungs = sorted({min(steps, key=lambda step: abs(step - rung)) for rung in wanted})

        def score(run: RunResult, step: int) -> float:
            return self.fit(weights, run, step) + (head_start if self.record.is_default(run.candidate) else 0)

        scores = [tuple(score(run, rung) for rung in rungs) for run in self.runs]
        waiting = [at for at, run in enumerate(self.runs) if run.candidate.proposed]
        reached = {at: len(rungs) for at in range(len(scores)) if at not in waiting}
        while True:
            on_axes = (at for at in reached if self.runs[at].candidate.point)
            standings = [Standing(at, scores[at][: reached[at]], reached[at], out=False) for at in on_axes]
            allowed = promotions(standings, len(rungs), reduction, all_drawn=not waiting)
            if not (owed := [at for at, rung in allowed.items() if rung >= reached[at]]) and not waiting:
                break
            at = owed[0] if owed else waiting.pop(0)
            reached[at] = reached.get(at, 0) + 1
        winner = max((at for at in reached if reached[at] == len(rungs)), key=lambda at: scores[at][-1])
        return self.runs[winner].accuracy, fmean(rungs[each - 1] for each in reached.values()) / rungs[-1]


def print_pools(parts: Mapping[str, Sequence[Sweep]], out: Path) -> None:
    pools = {part: {each.shift: Pool(each.folder(out)) for each in sweeps} for part, sweeps in parts.items()}
    regrets = []
    for of_part in pools.values():
        picks = by_answer({shift: pool.picks() for shift, pool in of_part.items()})
        rows = {name: each for (name,), each in picks["score"].items()}
        rows["ours, weights chosen without the dataset"] = left_out(list(picks["weights"].values()))
        regrets.append({name: f"{mean(picks['oracle'][()]) - mean(each):.1f}" for name, each in rows.items()})
    print_table(("Regret", *pools), [(name, *(each[name] for each in regrets)) for name in regrets[0]])

    for part, score in {"pools": "class_fit", "lenet": "cluster_fit"}.items():
        if part in pools:
            _print_stopping(
                part, by_answer({key: each.searches(SHIPPED[score]) for key, each in pools[part].items()})
            )


def _print_stopping(part: str, answers: dict) -> None:
    paper, winners = answers["paper"][()], answers["winner"]
    rows = []
    for key, each in winners.items():
        (shares, reduction), head_start = key
        rule = f"1 in {reduction} at {' and '.join(f'{share:.0%}' for share in shares)}" if shares else "none"
        figures = (f"{mean(answers['steps'][key]):.0%}", f"{mean(each) - mean(paper):+.1f}")
        rows.append((rule, str(head_start), *figures, *harms(each, paper, HARM)))
    chosen = left_out([each for ((shares, _), _), each in winners.items() if shares])
    figures = (f"{mean(chosen) - mean(paper):+.1f}", *harms(chosen, paper, HARM))
    rows.append(("chosen without the dataset", "", "", *figures))
    print_table((f"Stopping, on {part}", "Head start", "Steps", "Gain", f"Over {HARM} below", "Worst"), rows)
