"""What can be said of a task's answer without any target label."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeps.answers.pool import Choice, Pool
from sweeps.record.store import Record
from sweeps.record.truth import Truth
from uda_core.errors import some_of

_LEADING_RUNS = 3
_DISPUTED_ROWS = 12
_MOST_NAMED = 10
_WIDE_DISAGREEMENT = 0.25


class ClassShare(NamedTuple):
    name: str
    predicted: float
    source: float


class DisputedRow(NamedTuple):
    row: int
    name: str
    votes: str


@dataclass(frozen=True)
class Findings:
    pool: Pool
    choice: Choice

    @cached_property
    def predicted(self) -> NDArray[np.intp]:
        return np.asarray(self.pool.mean_logits(self.choice).argmax(1))

    @cached_property
    def shares(self) -> list[ClassShare]:
        """The classes whose share has changed most come first."""
        record, classes = self.pool.record, self.pool.task.classes
        source = Truth(record.folder, record.plan).labels(self.pool.number, "source").numbers
        counts = (np.bincount(each, minlength=len(classes)) / len(each) for each in (self.predicted, source))
        found = [ClassShare(*each) for each in zip(classes, *counts, strict=True)]
        return sorted(found, key=lambda each: -abs(each.predicted - each.source))

    @cached_property
    def disputed(self) -> list[DisputedRow]:
        votes, classes = self.pool.votes, self.pool.task.classes

        def tally(shares: NDArray[np.float64]) -> str:
            leading = np.argsort(-shares, kind="stable")[:3]
            return ", ".join(f"{classes[at]} {shares[at]:.0%}" for at in leading if shares[at])

        rows = np.argsort(-votes.dispute, kind="stable")[:_DISPUTED_ROWS].tolist()
        split = (row for row in rows if np.count_nonzero(votes.shares[row]) > 1)
        return [DisputedRow(row, self.pool.names[row], tally(votes.shares[row])) for row in split]

    def sentences(self) -> list[str]:
        """All but the shares and the disputed rows, which a page shows as tables."""
        pool, members, found = self.pool, [run for run, _ in self.choice.members], []
        if never := [repr(each.name) for each in self.shares if not each.predicted]:
            found.append(f"Never predicted: {some_of(never)}.")
        if pool.baseline and members != [pool.baseline]:
            departure = (self.predicted != pool.logits(pool.baseline).argmax(1)).mean()
            found.append(f"The answer differs from source-only on {departure:.0%} of the target's rows.")
        leading = list(pool.votes.predictions[np.argsort(-pool.votes.merits, kind="stable")[:_LEADING_RUNS]])
        if leading[1:]:
            share = fmean((first != second).mean() for first, second in combinations(leading, 2))
            advice = ", so check some by hand" if share > _WIDE_DISAGREEMENT else ""
            found.append(f"The leading runs disagree on {share:.0%} of the target's rows{advice}.")
        return found

    def lines(self) -> list[str]:
        """Everything, in a few lines of text."""
        shares = [f"{each.name} {each.predicted:.0%} ({each.source:.0%})" for each in self.shares]
        found = [f"Predicted class shares (the source's): {some_of(shares, _MOST_NAMED)}", *self.sentences()]
        if self.disputed:
            found.append(
                f"Most disputed: {'; '.join(f'{each.name} ({each.votes})' for each in self.disputed[:3])}"
            )
        return found


def answered_tasks(record: Record) -> list[int]:
    """Of a finished sweep that is after a model. A grid is after a verdict on its arms."""
    plan = record.plan
    has_answer = record.outcome and (plan.combines or len(plan.arms) == 1)
    return [task for task in range(len(plan.tasks)) if has_answer and record.best_runs(task)]


def findings_of(record: Record, task: int) -> Findings:
    pool = Pool(record, task)
    return Findings(pool, pool.answer)
