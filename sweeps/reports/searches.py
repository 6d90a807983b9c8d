"""What one arm's search did: what it tried, what mattered, what stopping saved and what the score cost."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from sweeps.record.store import Record
from sweeps.reports.ranges import search_answer
from sweeps.reports.results import Results, RunResult
from sweeps.reports.standings import CandidateResult, candidate_result, confirmations
from sweeps.search.study import distributions, standing, trials
from sweeps.spaces.definition import Arm
from uda_core.files import replacing

_LEAST_CANDIDATES_FOR_IMPORTANCE = 8


@dataclass(frozen=True)
class Regret:
    """The winner against the finished candidate that target labels would have picked."""

    winner_accuracy: float
    oracle: CandidateResult
    oracle_accuracy: float
    finished: int

    @property
    def points(self) -> float:
        return self.oracle_accuracy - self.winner_accuracy


class SearchSummary:
    def __init__(self, results: Results, arm: Arm) -> None:
        record, plan = results.record, results.plan
        self.plan, self.arm = plan, arm
        self.answer = search_answer(record, arm)
        self.confirmations = confirmations(results, arm)
        self.rungs = plan.rung_steps(arm)
        self.contenders = [candidate_result(results, each) for each in record.contenders(arm)]
        self.tried = [each for each in self.contenders if each.candidate.proposed]
        winner = record.outcome.winners.get(arm.name) if record.outcome else None
        self.winner = next((each for each in self.contenders if each.candidate.number == winner), None)

    @property
    def _runs(self) -> list[RunResult]:
        confirmed = (each for _, each in self.confirmations if each.candidate.proposed)
        return [run for each in (*self.tried, *confirmed) for run in each.runs]

    @property
    def steps_trained(self) -> int:
        return sum(run.run.step for run in self._runs)

    @property
    def steps_in_full(self) -> int:
        return len(self._runs) * self.arm.setup.steps

    def first_rung_scores(self) -> list[tuple[CandidateResult, float]]:
        """The only scores that every candidate has, so the only fair way to compare all of them."""
        on_axes = (each for each in self.contenders if each.candidate.point)
        return [(each, score) for each in on_axes if (score := each.score_at(self.rungs[0])) is not None]

    def importances(self) -> dict[str, float]:
        """fANOVA's share of the variance in first-rung scores. Empty when too little is known."""
        scored = self.first_rung_scores()
        varies = len(self.arm.axes) > 1 and len({score for _, score in scored}) > 1
        if not varies or len(scored) < _LEAST_CANDIDATES_FOR_IMPORTANCE:
            return {}
        study, axes = optuna.create_study(direction="maximize"), distributions(self.arm)
        study.add_trials(
            optuna.create_trial(params=each.candidate.point, distributions=axes, value=score)
            for each, score in scored
        )
        with warnings.catch_warnings(action="ignore"):
            evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=16, max_depth=6, seed=0)
            return optuna.importance.get_param_importances(study, evaluator=evaluator)

    def regret(self) -> Regret | None:
        finished = [
            (accuracy, each)
            for each in self.contenders
            if each.status == "done" and (accuracy := each.accuracy) is not None
        ]
        if not finished or not self.winner or self.winner.accuracy is None:
            return None
        accuracy, best = max(finished, key=lambda pair: pair[0])
        return Regret(self.winner.accuracy, best, accuracy, len(finished))


def write_studies(record: Record, path: Path) -> None:
    """An Optuna journal with a study for each searched arm, as TPE sees it. optuna-dashboard opens it."""
    with replacing(path) as scratch:
        storage = JournalStorage(JournalFileBackend(str(scratch)))
        for arm in record.plan.searched_arms:
            study = optuna.create_study(storage=storage, study_name=arm.name, direction="maximize")
            study.set_user_attr("score", record.plan.score)
            on_axes = [each for each in record.contenders(arm) if each.point]
            study.add_trials(trials(record, arm, [standing(record, arm, each) for each in on_axes]))
