"""Handing out segments. All that it knows beyond the record is which runs are training just now."""

from collections.abc import Iterator
from dataclasses import dataclass

from sweeps.record.entries import Candidate, Outcome, Run, RunKey
from sweeps.record.store import KEPT_MODELS, Record
from sweeps.search.asha import Standing, entitlements, hopeless
from sweeps.search.study import judging_runs, propose, standing
from sweeps.spaces.plan import SOURCE_ONLY, Arm


@dataclass(frozen=True)
class Segment:
    """Train a run from where it stands to `stop`."""

    key: RunKey
    stop: int


class Scheduler:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.plan = record.plan
        self._searched = [arm for arm in self.plan.arms if arm.axes]
        self._training: set[RunKey] = set()
        # The rest only saves work: each could be found again from the record.
        self._exhausted: set[str] = set()
        self._settled: set[tuple[int, int]] = set()
        self._unneeded: set[RunKey] = set()
        self._standings: dict[int, Standing] = {}
        self._add_fixed_candidates()

    def next_segment(self) -> Segment | None:
        """None when nothing can start before a running segment ends."""
        while True:
            segment = next((each for each in self._owed() if each.key not in self._training), None)
            if segment:
                self._training.add(segment.key)
                return segment
            if not self._draw_candidate():
                return None

    def release(self, key: RunKey) -> None:
        """The run's segment has ended, and whatever it achieved is in the record."""
        self._training.discard(key)
        self._standings.pop(key.candidate, None)

    def newly_unneeded(self, task: int) -> list[Run]:
        """After a segment on `task`: runs whose checkpoints have just ceased to be of use."""
        runs = [
            run
            for run in (*self._hopeless_runs(), *self._surplus_models(task))
            if run.key not in self._unneeded
        ]
        self._unneeded.update(run.key for run in runs)
        return runs

    def _hopeless_runs(self) -> Iterator[Run]:
        for arm in self._searched:
            standings = self._arm_standings(arm)
            for number in hopeless(
                standings, self._allowed(arm, standings), self.plan.samples + 1, self.plan.reduction
            ):
                runs = judging_runs(self.record, self.record.candidates[number])
                yield from (run for run in runs if not self.record.is_done(run))

    def _surplus_models(self, task: int) -> Iterator[Run]:
        """Finished runs outside the task's best few, unless their candidate has won or may yet win."""
        leaders = self.outcome().winners.values()
        for run in self.record.best_runs(task)[KEPT_MODELS:]:
            if run.key not in self._unneeded and run.key.candidate not in leaders:
                siblings = judging_runs(self.record, self.record.candidates[run.key.candidate])
                if all(map(self.record.is_done, siblings)) or any(each.diverged for each in siblings):
                    yield run

    def outcome(self) -> Outcome:
        winners = {arm.name: self._winner(arm) for arm in self._searched}
        return Outcome(winners={arm: winner.number for arm, winner in winners.items() if winner})

    def _add_fixed_candidates(self) -> None:
        present = {(candidate.arm, candidate.role) for candidate in self.record.candidates}
        if self.plan.source_only and (SOURCE_ONLY, "source_only") not in present:
            self.record.add_candidate(SOURCE_ONLY, "source_only", self.plan.source_only)
        for arm in self.plan.arms:
            if arm.paper_setting and (arm.name, "paper") not in present:
                self.record.add_candidate(arm.name, "paper", arm.paper_setting, arm.paper_point)
            if not arm.axes and (arm.name, "arm") not in present:
                self.record.add_candidate(arm.name, "arm", arm.setup)

    def _owed(self) -> Iterator[Segment]:
        """Unfinished work, most urgent first. Segments that are training just now are among it."""
        searching = False
        for segment in self._search_segments():
            searching = True
            yield segment
        if not searching and all(self._all_drawn(arm) for arm in self._searched):
            finalists = self._finalists()
            # Seed by seed, so that a table fills evenly.
            for seed in self.plan.final_seeds:
                for candidate in finalists:
                    if (candidate.number, seed) not in self._settled:
                        owed = list(_segments(self.record.runs_of(candidate, [seed]), candidate.setup.steps))
                        yield from owed
                        if not owed:
                            self._settled.add((candidate.number, seed))

    def _search_segments(self) -> Iterator[Segment]:
        for candidate in self.record.candidates:
            if candidate.role in ("paper", "source_only"):
                yield from _segments(judging_runs(self.record, candidate), candidate.setup.steps)
        for arm in self._searched:
            rungs, standings = self.plan.rung_steps(arm), self._arm_standings(arm)
            allowed = self._allowed(arm, standings)
            for each in standings:
                candidate = self.record.candidates[each.number]
                if candidate.role == "search" and allowed.get(each.number, -1) >= len(each.scores):
                    yield from _segments(judging_runs(self.record, candidate), rungs[len(each.scores)])

    def _allowed(self, arm: Arm, standings: list[Standing]) -> dict[int, int]:
        rungs = len(self.plan.rung_steps(arm))
        return entitlements(standings, rungs, self.plan.reduction, all_drawn=self._all_drawn(arm))

    def _arm_standings(self, arm: Arm) -> list[Standing]:
        on_axes = [each for each in self.record.candidates if each.arm == arm.name and each.point is not None]
        for candidate in on_axes:
            if candidate.number not in self._standings:
                self._standings[candidate.number] = standing(self.record, arm, candidate)
        return [self._standings[candidate.number] for candidate in on_axes]

    def _drawn(self, arm: Arm) -> int:
        return sum(each.arm == arm.name and each.role == "search" for each in self.record.candidates)

    def _all_drawn(self, arm: Arm) -> bool:
        return arm.name in self._exhausted or self._drawn(arm) >= self.plan.samples

    def _draw_candidate(self) -> bool:
        """Ask Optuna on behalf of the arm that has had the least. False if every arm has had its share."""
        arm = min((arm for arm in self._searched if not self._all_drawn(arm)), key=self._drawn, default=None)
        if arm is None:
            return False
        if point := propose(self.record, arm, self._arm_standings(arm)):
            self.record.add_candidate(arm.name, "search", arm.setup.at(point), point)
        else:
            self._exhausted.add(arm.name)
        return True

    def _winner(self, arm: Arm) -> Candidate | None:
        """The best score at the last step."""
        scores = (
            (self.record.mean_score(judging_runs(self.record, each), each.setup.steps), each)
            for each in self.record.entrants(arm)
        )
        scored = [(score, candidate) for score, candidate in scores if score is not None]
        return max(scored, key=lambda pair: pair[0])[1] if scored else None

    def _finalists(self) -> list[Candidate]:
        roles = ("arm", "source_only", "paper") if self.plan.kind == "search" else ("arm", "source_only")
        winners = self.outcome().winners.values()
        return [each for each in self.record.candidates if each.role in roles or each.number in winners]


def _segments(runs: list[Run], stop: int) -> Iterator[Segment]:
    return (
        Segment(run.key, stop) for run in runs if run.step < stop and not run.diverged and not run.failure
    )
