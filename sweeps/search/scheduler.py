"""Deciding which run trains next, and how far. Beyond the record it knows only which runs are training."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from sweeps.record.schema import Outcome, Run, RunKey
from sweeps.record.store import KEPT_MODELS, Record
from sweeps.search.asha import Standing, hopeless, promotions
from sweeps.search.study import propose, should_wait, standing
from sweeps.spaces.definition import Arm

Owed = tuple[RunKey, int]
"""A run, and the step that it is to train to."""


class Scheduler:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.plan = record.plan
        self._searched = self.plan.searched_arms
        self._training: set[RunKey] = set()
        # These only save work. Each could be worked out again from the record.
        self._exhausted: set[str] = set()
        self._settled: set[tuple[int, int]] = set()
        self._unneeded: set[RunKey] = set()
        self._standings: dict[int, Standing] = {}
        self._add_fixed_candidates()
        self._fixed = record.fixed()

    def next_run(self) -> Owed | None:
        """None when nothing can start before a running job ends."""
        while True:
            owed = self._idle(self._owed())
            if owed or not self._draw_candidate():
                # While TPE waits for results, the places go to runs that are needed whoever wins.
                owed = owed or self._idle(self._owed_on_final_seeds(self._fixed_finalists()))
                if owed:
                    self._training.add(owed[0])
                return owed

    def _idle(self, owed: Iterator[Owed]) -> Owed | None:
        return next((each for each in owed if each[0] not in self._training), None)

    def release(self, key: RunKey) -> None:
        """The run's job has ended, and whatever it achieved is in the record."""
        self._training.discard(key)
        self._standings.pop(key.candidate, None)

    def newly_unneeded(self, task: int) -> list[Run]:
        """The runs whose checkpoints can be deleted, now that a job on `task` has ended."""
        found = (*self._hopeless_runs(), *self._surplus_models(task))
        runs = [run for run in found if run.key not in self._unneeded]
        self._unneeded.update(run.key for run in runs)
        return runs

    def _hopeless_runs(self) -> Iterator[Run]:
        for arm in self._searched:
            standings = self._arm_standings(arm)
            allowed, plan = self._allowed(arm, standings), self.plan
            for number in hopeless(standings, allowed, plan.samples + 1, plan.reduction, plan.finishers):
                runs = self.record.judging_runs(self.record.candidates[number])
                yield from (run for run in runs if not self.record.is_done(run))

    def _surplus_models(self, task: int) -> Iterator[Run]:
        """Finished runs outside the task's best few, unless their candidate has won or may yet win."""
        if self.plan.combines:
            return
        leaders = {each.number for arm in self._searched for each in self.record.leaders(arm)}
        by_input = defaultdict(list)
        # Scores are measured in an input's own features, so each input has its own best.
        for run in self.record.best_runs(task):
            by_input[self.record.candidates[run.key.candidate].setup.input_on(task)].append(run)
        for run in (run for runs in by_input.values() for run in runs[KEPT_MODELS:]):
            # A few labels may show that adapting did harm.
            is_fallback = (
                run.key.seed == self.plan.seed and self.record.candidates[run.key.candidate].is_baseline
            )
            is_wanted = is_fallback or run.key.candidate in leaders or run.key.seed == self.plan.pictured_seed
            if run.key not in self._unneeded and not is_wanted:
                siblings = self.record.judging_runs(self.record.candidates[run.key.candidate])
                if all(map(self.record.is_done, siblings)) or any(each.diverged for each in siblings):
                    yield run

    def outcome(self) -> Outcome:
        leaders = {arm.name: self.record.leaders(arm) for arm in self._searched}
        return Outcome(winners={arm: best[0].number for arm, best in leaders.items() if best})

    def _add_fixed_candidates(self) -> None:
        present = {(candidate.arm, candidate.role) for candidate in self.record.candidates}
        for fixed in self.plan.fixed:
            if (fixed.arm, fixed.role) not in present:
                self.record.add_candidate(fixed.arm, fixed.role, fixed.setup, fixed.point)

    def _owed(self) -> Iterator[Owed]:
        """Unfinished work, most urgent first. Runs that are training just now are among it."""
        # Each stage needs the last one's results.
        for stage in (self._owed_to_searches, self._owed_to_leaders):
            waiting = False
            for owed in stage():
                waiting = True
                yield owed
            if waiting or not all(map(self._all_drawn, self._searched)):
                return
        yield from self._owed_on_final_seeds({*self._fixed_finalists(), *self.outcome().winners.values()})

    def _owed_to_leaders(self) -> Iterator[Owed]:
        for arm in self._searched if self.plan.leaders else ():
            for each in self.record.leaders(arm):
                runs = self.record.runs_of(each, self.plan.confirming_seeds_of(arm.name))
                yield from self._short_of(each.setup.steps, runs)

    def _owed_on_final_seeds(self, finalists: set[int]) -> Iterator[Owed]:
        # Seed by seed, so that a table fills evenly.
        for seed, number in product(self.plan.final_seeds, sorted(finalists)):
            candidate = self.record.candidates[number]
            if (number, seed) not in self._settled and self.plan.is_rerun(candidate.arm, seed):
                short = list(self._short_of(candidate.setup.steps, self.record.runs_of(candidate, [seed])))
                yield from short
                if not short:
                    self._settled.add((number, seed))

    def _owed_to_searches(self) -> Iterator[Owed]:
        for number, fixed in self._fixed.items():
            if fixed.judged:
                runs = self.record.judging_runs(self.record.candidates[number])
                yield from self._short_of(fixed.setup.steps, runs)
        for arm in self._searched:
            rungs, standings = self.plan.rung_steps(arm), self._arm_standings(arm)
            allowed = self._allowed(arm, standings)
            for each in standings:
                candidate = self.record.candidates[each.number]
                if candidate.proposed and allowed.get(each.number, -1) >= len(each.scores):
                    yield from self._short_of(rungs[len(each.scores)], self.record.judging_runs(candidate))

    def _allowed(self, arm: Arm, standings: list[Standing]) -> dict[int, int]:
        rungs = len(self.plan.rung_steps(arm))
        drawn, fewest = self._all_drawn(arm), self.plan.finishers
        return promotions(standings, rungs, self.plan.reduction, all_drawn=drawn, fewest=fewest)

    def _arm_standings(self, arm: Arm) -> list[Standing]:
        on_axes = [each for each in self.record.candidates if each.arm == arm.name and each.point is not None]
        for candidate in on_axes:
            if candidate.number not in self._standings:
                self._standings[candidate.number] = standing(self.record, arm, candidate)
        return [self._standings[candidate.number] for candidate in on_axes]

    def _drawn(self, arm: Arm) -> int:
        return sum(each.arm == arm.name and each.proposed for each in self.record.candidates)

    def _all_drawn(self, arm: Arm) -> bool:
        return arm.retired or arm.name in self._exhausted or self._drawn(arm) >= self.plan.samples

    def _draw_candidate(self) -> bool:
        """Ask Optuna on behalf of the arm that has had the least. False if none may have another yet."""
        open_arms = (arm for arm in self._searched if not self._all_drawn(arm))
        ready = (arm for arm in open_arms if not should_wait(self.record, self._arm_standings(arm)))
        if (arm := min(ready, key=self._drawn, default=None)) is None:
            return False
        point, by_tpe = propose(self.record, arm, self._arm_standings(arm))
        if point:
            self.record.add_candidate(arm.name, "search", arm.setup.at(point), point, by_tpe=by_tpe)
        else:
            self._exhausted.add(arm.name)
        return True

    def _fixed_finalists(self) -> set[int]:
        return {number for number, fixed in self._fixed.items() if fixed.final}

    def _short_of(self, stop: int, runs: list[Run]) -> Iterator[Owed]:
        going = (run for run in runs if not (run.diverged or run.failure or self.record.is_retired(run.key)))
        return ((run.key, stop) for run in going if run.step < stop)
