"""Reading and writing a sweep's folder. Each file is replaced whole, so a reader never sees half of one."""

import json
import logging
import math
import time
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from sweeps.record.migrations import STEPS
from sweeps.record.schema import FORMAT, HEADER, Candidate, Commit, Header, Outcome, Run, RunKey
from sweeps.spaces.definition import Arm, Point, Setup
from sweeps.spaces.plan import FixedCandidate, Role, Row, lay_out
from uda_core.errors import InputError
from uda_core.files import formats_to_migrate, write_whole
from uda_core.training.result import Result

log = logging.getLogger(__name__)
KEPT_MODELS = 5


def read_header(folder: Path) -> Header:
    """In today's format, whichever format the file has."""
    path = folder / HEADER
    if not path.is_file():
        raise InputError(f"{folder} is not a sweep: it has no {HEADER}")
    try:
        stored = json.loads(path.read_bytes())
        for number in formats_to_migrate(folder, stored["format"], FORMAT):
            stored = STEPS[number](stored)
        return Header.model_validate(stored)
    except ValueError, LookupError, TypeError:
        raise InputError(f"{path} is damaged") from None


def _read_if_whole[Document: BaseModel](kind: type[Document], path: Path) -> Document | None:
    """None if the file is missing or damaged. Running the sweep again then makes it anew."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        log.warning("%s is damaged; running the sweep again will redo it", path)
        return None


def _write(path: Path, document: BaseModel) -> None:
    write_whole(path, document.model_dump_json(indent=1))


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.header = read_header(folder)
        self.plan = lay_out(self.header.plan)
        self._retired = {arm.name for arm in self.plan.arms if arm.retired}
        # In this order, a record that is growing never shows a run without its candidate.
        self.outcome = _read_if_whole(Outcome, folder / "outcome.json")
        runs = (_read_if_whole(Run, path) for path in sorted(folder.glob("runs/*/run.json")))
        self.runs = {run.key: run for run in runs if run and self._has_whole_arrays(run)}
        candidates = map(self._read_candidate, folder.glob("candidates/[0-9]*.json"))
        self.candidates = sorted(candidates, key=lambda candidate: candidate.number)
        numbers = {each.number for each in self.candidates}
        last = max((*numbers, *(key.candidate for key in self.runs)), default=-1)
        if missing := set(range(last + 1)) - numbers:
            raise InputError(
                f"{folder}/candidates/{min(missing):03d}.json is missing; restore it from a copy"
            )

    def run(self, key: RunKey) -> Run:
        """A run that has not started is one with nothing in it."""
        return self.runs.get(key) or Run(key=key)

    def runs_of(self, candidate: Candidate, seeds: Iterable[int]) -> list[Run]:
        tasks = range(len(self.plan.tasks))
        return [self.run(RunKey(candidate.number, task, seed)) for seed in seeds for task in tasks]

    def judging_runs(self, candidate: Candidate) -> list[Run]:
        return self.runs_of(candidate, self.plan.judging_seeds_of(candidate.arm))

    def fixed(self) -> dict[int, FixedCandidate]:
        """By number, what the plan says of each candidate that no search proposed."""
        planned = {(each.arm, each.role): each for each in self.plan.fixed}
        return {each.number: planned[each.arm, each.role] for each in self.candidates if not each.proposed}

    def first_seeds(self, candidate: Candidate) -> tuple[int, ...]:
        """The seeds that it runs on whether or not it wins."""
        fixed = self.plan.fixed_candidate(candidate.arm, candidate.role)
        return (
            self.plan.final_seeds if fixed and not fixed.judged else self.plan.judging_seeds_of(candidate.arm)
        )

    def contenders(self, arm: Arm) -> list[Candidate]:
        """The candidates that can win the arm's search."""
        others = {number for number, fixed in self.fixed().items() if fixed.may_win}
        return [
            each for each in self.candidates if (each.arm == arm.name and each.point) or each.number in others
        ]

    def finishers(self, arm: Arm) -> list[Candidate]:
        """The contenders that trained to the end on the judging seeds, from the best down."""
        merits = {
            each.number: self._mean_merit(each, self.judging_runs(each)) for each in self.contenders(arm)
        }
        ranked = sorted(merits, key=lambda number: -merits[number])
        return [self.candidates[number] for number in ranked if merits[number] > -math.inf]

    def leaders(self, arm: Arm) -> list[Candidate]:
        """The best finishers, in the order that they have with the confirming seed. The first one wins.

        One that diverges there makes room for the next. One that has run there stays, whoever finishes later.
        """
        finishers, seeds = self.finishers(arm), self.plan.confirming_seeds_of(arm.name)
        again = {each.number: self.runs_of(each, seeds) for each in finishers}
        stable = [number for number, runs in again.items() if not any(run.diverged for run in runs)]
        begun = [number for number, runs in again.items() if any(run.step for run in runs)]
        chosen = {*stable[: self.plan.finishers], *begun}

        def merit(each: Candidate) -> float:
            return self._mean_merit(each, self.judging_runs(each) + again[each.number])

        return sorted((each for each in finishers if each.number in chosen), key=merit, reverse=True)

    def _mean_merit(self, candidate: Candidate, runs: list[Run]) -> float:
        score = self.mean_score(runs, candidate.setup.steps)
        return -math.inf if score is None else score + self.head_start(candidate)

    def is_retired(self, key: RunKey) -> bool:
        """Whether the run is of an earlier version of a user's method, and so cannot be trained."""
        return self.candidates[key.candidate].arm in self._retired

    def is_default(self, candidate: Candidate) -> bool:
        """Whether it has the settings that its searched arm would have had without a search."""
        arms = (arm for arm in self.plan.searched_arms if arm.name == candidate.arm)
        return any(
            candidate.role == "paper" or candidate.setup.settings == arm.setup.settings for arm in arms
        )

    def head_start(self, candidate: Candidate) -> float:
        """What is added to its score wherever it is compared with others."""
        return self.plan.head_start if self.plan.head_start and self.is_default(candidate) else 0

    def candidate_in(self, row: Row) -> Candidate | None:
        """None while the row's search has no winner."""
        if row.role:
            return {(each.arm, each.role): each for each in self.candidates}.get((row.arm, row.role))
        winner = self.outcome.winners.get(row.arm) if self.outcome else None
        return None if winner is None else self.candidates[winner]

    @property
    def succeeded(self) -> bool:
        return any(map(self.is_done, self.runs.values())) and not self.failed_runs()

    def share_done(self) -> float:
        """A search may need more steps than expected, so the share stays short of 1."""
        return min(0.99, self.steps_done() / self.plan.expected_steps())

    def failed_runs(self) -> list[Run]:
        return [run for run in self.runs.values() if run.failure and not self.is_retired(run.key)]

    def steps_done(self) -> int:
        return sum(run.step for run in self.runs.values() if not run.members)

    def is_done(self, run: Run) -> bool:
        return not run.diverged and run.step == self.candidates[run.key.candidate].setup.steps

    def mean_score(self, runs: Iterable[Run], step: int) -> float | None:
        """None until every one of the runs has been scored at that step."""
        scores = [run.score(self.plan.score, step) for run in runs]
        found = [score for score in scores if score is not None]
        return fmean(found) if found and len(found) == len(scores) else None

    def array(self, run: Run, step: int, name: str) -> NDArray[Any] | None:
        """What the run stored as `name` at `step`, if anything."""
        commit = next((commit for commit in run.commits if commit.step >= step), None)
        if commit is None:
            return None
        with safe_open(self._file(run.key, "arrays", commit.step), "numpy") as stored:
            names = stored.keys()
            return stored.get_tensor(f"{step}/{name}") if f"{step}/{name}" in names else None

    def checkpoint(self, run: Run) -> bytes | None:
        """None if it was deleted or is damaged."""
        path = self.checkpoint_file(run)
        content = path.read_bytes() if path.exists() else None
        return content if content and zlib.crc32(content) == run.commits[-1].checksum else None

    def checkpoint_file(self, run: Run) -> Path:
        return self._file(run.key, "checkpoint", run.step)

    def add_candidate(
        self, arm: str, role: Role, setup: Setup, point: Point | None = None, *, by_tpe: bool = False
    ) -> Candidate:
        number = len(self.candidates)
        candidate = Candidate(number=number, arm=arm, role=role, setup=setup, point=point, by_tpe=by_tpe)
        stored = candidate.model_dump_json(indent=1, exclude={"setup": {"inputs"}})
        write_whole(self.folder / "candidates" / f"{candidate.number:03d}.json", stored)
        self.candidates.append(candidate)
        return candidate

    def commit(self, key: RunKey, result: Result) -> Run:
        """Store a result. It counts from the moment that `run.json` names it."""
        before, candidate, launch = self.run(key), self.candidates[key.candidate], self.header.launches[-1]
        write_whole(self._file(key, "arrays", result.step), save(result.arrays))
        if result.checkpoint:
            write_whole(self._file(key, "checkpoint", result.step), result.checkpoint)
        commit = Commit(
            step=result.step,
            seconds=result.seconds,
            code=launch.code_of(candidate.arm, candidate.setup.method),
            worker=result.worker,
            ended=time.time(),
            checksum=zlib.crc32(result.checkpoint) if result.checkpoint else None,
        )
        commits, evaluations = [*before.commits, commit], before.evaluations + result.evaluations
        run = Run(key=key, commits=commits, evaluations=evaluations, diverged=result.diverged)
        self._store(run)
        for path in self.checkpoint_file(run).parent.glob("checkpoint-*"):
            if path != self.checkpoint_file(run):
                path.unlink()
        return run

    def commit_combined(self, key: RunKey, result: Result, members: dict[int, float]) -> None:
        write_whole(self._file(key, "arrays", result.step), save(result.arrays))
        commit = Commit(step=result.step, seconds=0, code="", worker="", ended=time.time())
        self._store(Run(key=key, commits=[commit], evaluations=result.evaluations, members=members))

    def members(self, run: Run) -> list[tuple[Run, float]]:
        """What a combined run is the mean of, the heaviest first. Any other run is its own only member."""
        weights = sorted(run.members.items(), key=lambda each: -each[1]) or [(run.key.candidate, 1)]
        return [(self.run(run.key._replace(candidate=number)), weight) for number, weight in weights]

    def combined_runs(self) -> list[Run]:
        """The answer on each task, as far as there is one. It is that of the first seed."""
        seed = self.plan.shown_seeds[0]
        return [run for run in self.runs.values() if run.members and run.key.seed == seed]

    def answer(self, task: int) -> Run | None:
        """What `export` gives: the combined run if there is one, or else the best."""
        combined = (run for run in self.combined_runs() if run.key.task == task)
        best, plan = self.best_runs(task), self.plan
        # Otherwise the lucky run of a leader that lost on the confirming seed would be the answer.
        if self.outcome and plan.lone_search and plan.leaders and len(plan.tasks) == 1:
            winners = self.outcome.winners.values()
            best.sort(key=lambda run: run.key.candidate not in winners)
        return next(iter((*combined, *best)), None)

    def add_arrays(self, run: Run, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Store more arrays under the run's last step."""
        path = self._file(run.key, "arrays", run.step)
        added = {f"{run.step}/{name}": each for name, each in arrays.items()}
        write_whole(path, save(load_file(path) | added))

    def forget(self, key: RunKey) -> None:
        """The run will start again from step 0."""
        self._store(Run(key=key))
        for path in (self.folder / "runs" / str(key)).glob("*.safetensors"):
            path.unlink()

    def set_failure(self, key: RunKey, traceback: str | None) -> Run:
        return self._store(self.run(key).model_copy(update={"failure": traceback}))

    def set_outcome(self, outcome: Outcome | None) -> None:
        if outcome is None:
            (self.folder / "outcome.json").unlink(missing_ok=True)
        else:
            _write(self.folder / "outcome.json", outcome)
        self.outcome = outcome

    def best_runs(self, task: int) -> list[Run]:
        """A task's runs that trained to the end, from the highest score down."""
        trained = (run for run in self.runs.values() if run.key.task == task and not run.members)
        finished = filter(self.is_done, trained)
        return sorted(finished, key=lambda run: (-self.merit(run), run.key))

    def merit(self, run: Run) -> float:
        """Its last score, with any head start."""
        return run.evaluations[-1].scores[self.plan.score] + self.head_start(
            self.candidates[run.key.candidate]
        )

    def _read_candidate(self, path: Path) -> Candidate:
        try:
            stored = json.loads(path.read_bytes())
            of_arm = self.plan.setup_of(stored["arm"])
            # A migration adds settings to the arms alone.
            stored["setup"] |= {
                "inputs": of_arm.inputs,
                "settings": of_arm.settings | stored["setup"]["settings"],
            }
            return Candidate.model_validate(stored)
        except ValueError, LookupError, TypeError:
            raise InputError(f"{path} is damaged") from None

    def _has_whole_arrays(self, run: Run) -> bool:
        for path in (self._file(run.key, "arrays", commit.step) for commit in run.commits):
            try:
                safe_open(path, "numpy")
            except OSError, SafetensorError:
                log.warning("%s is damaged; running the sweep again will redo it", path)
                return False
        return True

    def _store(self, run: Run) -> Run:
        _write(self.folder / "runs" / str(run.key) / "run.json", run)
        self.runs[run.key] = run
        return run

    def _file(self, key: RunKey, kind: str, step: int) -> Path:
        return self.folder / "runs" / str(key) / f"{kind}-{step}.safetensors"
