"""Where each candidate stands, and the command that repeats it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from sweeps.record.schema import Candidate
from sweeps.reports.results import Results, RunResult, Status, mean_if_complete
from sweeps.spaces.definition import Arm
from sweeps.spaces.plan import Plan
from uda_core.settings import Value

# A candidate has the first of these that any of its runs has.
_PRECEDENCE: tuple[Status, ...] = ("failed", "diverged", "unfinished", "pruned", "done")


@dataclass(frozen=True)
class CandidateResult:
    candidate: Candidate
    runs: list[RunResult]

    @property
    def status(self) -> Status:
        return min((run.status for run in self.runs), key=_PRECEDENCE.index)

    @property
    def step(self) -> int:
        """The last step at which all of its runs were evaluated."""
        return min(run.last_step or 0 for run in self.runs)

    @property
    def score(self) -> float | None:
        return self.score_at(self.step)

    def score_at(self, step: int) -> float | None:
        return self.runs[0].record.mean_score([run.run for run in self.runs], step)

    @property
    def accuracy(self) -> float | None:
        """The mean over the tasks that have labels."""
        step = self.step
        accuracies = [run.accuracy_at(step) for run in self.runs if step and run.task.labelled]
        return mean_if_complete(accuracies)


def candidate_result(
    results: Results, candidate: Candidate, seeds: Sequence[int] | None = None
) -> CandidateResult:
    """By default on the seeds that it is compared on."""
    seeds = seeds or results.record.first_seeds(candidate)
    return CandidateResult(candidate, results.of_candidate(candidate, seeds))


def ranking(results: Results) -> list[CandidateResult]:
    """Candidates that have a score: the furthest trained first, then the best."""
    every = (candidate_result(results, candidate) for candidate in results.record.candidates)
    scored = [
        (each.step / each.candidate.setup.steps, score + results.record.head_start(each.candidate), each)
        for each in every
        if (score := each.score) is not None
    ]
    return [each for *_, each in sorted(scored, key=lambda entry: entry[:2], reverse=True)]


def confirmations(results: Results, arm: Arm) -> list[tuple[str, CandidateResult]]:
    """The leaders of a finished search on the seed that confirmed them, each under its place."""
    seeds = results.plan.confirming_seeds_of(arm.name)
    leaders = results.record.leaders(arm) if seeds and results.record.outcome else []
    return [
        (f"{place}." if place > 1 else "winner", candidate_result(results, each, seeds))
        for place, each in enumerate(leaders, start=1)
    ]


def describe(candidate: Candidate, plan: Plan) -> str:
    point = candidate.point or {}
    values = " ".join(f"{name}={brief(value)}" for name, value in point.items())
    if fixed := plan.fixed_candidate(candidate.arm, candidate.role):
        return f"{fixed.title} ({values})" if len(point) == 1 else fixed.title
    return values if plan.lone_search else f"{candidate.arm}: {values}"


def brief(value: Value) -> str:
    return f"{value:.3g}" if isinstance(value, float) else _written(value)


def _written(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def rerun_command(candidate: Candidate, plan: Plan) -> str:
    """Trains the candidate again as the search did: the same tasks, seeds and split."""
    options: dict[str, Value] = {
        "holdout": plan.holdout,
        "seed": (*plan.judging_seeds_of(candidate.arm), plan.seed)[0],
    }
    backbone_flags = []
    if backbone := candidate.setup.inputs[0].backbone:
        if len(candidate.setup.inputs) == 1:
            backbone_flags += ["--backbone", backbone.name]
        if backbone.frozen:
            backbone_flags.append("--frozen")
        options |= backbone.model_dump(include={"image_size", "pretrained"}, exclude_defaults=True)
    assigned = {name: value for name, value in candidate.setup.overrides.items() if name != "steps"} | options
    method = plan.presentation.method_files.get(candidate.setup.method, candidate.setup.method)
    words = [
        *("uda-sweep", "train", "--method", method, *plan.presentation.dataset_flags, *backbone_flags),
        *("--recipe", candidate.setup.recipe, "--steps", str(candidate.setup.steps)),
        *("--seeds", str(len(plan.judging_seeds))),
        *(word for name, value in assigned.items() for word in ("--set", f"{name}={_written(value)}")),
    ]
    return shlex.join(words)
