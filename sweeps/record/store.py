"""Reading and writing a sweep's folder. Each file is replaced whole, so a reader never sees half of one."""

import json
import logging
import time
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from numpy.typing import NDArray
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from sweeps.record.migrations import STEPS
from sweeps.record.paths import HEADER
from sweeps.record.schema import (
    FORMAT,
    Commit,
    Document,
    Header,
    Outcome,
    Run,
    RunKey,
    StoredCandidate,
    StoredEvaluation,
)
from sweeps.spaces.definition import Arm, Definition, Point, Setup
from sweeps.spaces.plan import FixedCandidate, Plan, Role, Row, lay_out
from uda_core.errors import InputError
from uda_core.files import write_whole
from uda_core.settings import Strict
from uda_core.training.result import Result

log = logging.getLogger(__name__)
KEPT_MODELS = 5
Kind = TypeVar("Kind", bound=Document)


class Candidate(Strict):
    """One setting, which runs on every task."""

    number: int
    arm: str
    role: Role
    setup: Setup
    point: Point | None = None
    """Its place on the arm's axes, if it has one."""

    @property
    def proposed(self) -> bool:
        """Whether a search chose it. Any other candidate is one of the plan's fixed ones."""
        return self.role == "search"

    @property
    def is_baseline(self) -> bool:
        """Whether it is the source-only run that a search adds."""
        return self.role == "source_only"


def read_header(folder: Path) -> tuple[Header, Plan]:
    """In today's format, whichever format the file has."""
    path = folder / HEADER
    if not path.is_file():
        raise InputError(f"{folder} is not a sweep: it has no {HEADER}")
    try:
        stored = json.loads(path.read_bytes())
        if (written := stored["format"]) > FORMAT:
            raise InputError(
                f"{folder} has format {written}; this uda-sweep reads up to {FORMAT}, so upgrade it"
            )
        for number in range(written, FORMAT):
            stored = STEPS[number](stored)
        header = Header.model_validate(stored)
        return header, lay_out(Definition.model_validate(header.plan.model_dump()))
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path} is damaged") from None


def _read(kind: type[Kind], path: Path) -> Kind:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(f"{path} is damaged") from None


def _read_if_whole(kind: type[Kind], path: Path) -> Kind | None:
    """None if the file is missing or damaged. Running the sweep again then makes it anew."""
    try:
        return _read(kind, path)
    except FileNotFoundError:
        return None
    except InputError as error:
        log.warning("%s; running the sweep again will redo it", error)
        return None


def _write(path: Path, document: Document) -> None:
    write_whole(path, document.model_dump_json(indent=1))


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.header, self.plan = read_header(folder)
        # In this order, a record that is growing never shows a run without its candidate.
        self.outcome = _read_if_whole(Outcome, folder / "outcome.json")
        runs = (_read_if_whole(Run, path) for path in sorted(folder.glob("runs/*/run.json")))
        self.runs = {run.key: run for run in runs if run and self._has_whole_arrays(run)}
        stored = (_read(StoredCandidate, path) for path in folder.glob("candidates/[0-9]*.json"))
        self.candidates = [self._candidate(each) for each in sorted(stored, key=lambda each: each.number)]

    def run(self, key: RunKey) -> Run:
        """A run that has not started is one with nothing in it."""
        return self.runs.get(key) or Run(key=key)

    def runs_of(self, candidate: Candidate, seeds: Iterable[int]) -> list[Run]:
        tasks = range(len(self.plan.tasks))
        return [self.run(RunKey(candidate.number, task, seed)) for seed in seeds for task in tasks]

    def judging_runs(self, candidate: Candidate) -> list[Run]:
        return self.runs_of(candidate, self.plan.judging_seeds)

    def fixed(self, candidate: Candidate) -> FixedCandidate | None:
        """What the plan says of the candidate. None if a search proposed it."""
        return None if candidate.proposed else self.plan.fixed_candidate(candidate.arm, candidate.role)

    def first_seeds(self, candidate: Candidate) -> tuple[int, ...]:
        """The seeds that it runs on whether or not it wins."""
        fixed = self.fixed(candidate)
        return self.plan.final_seeds if fixed and not fixed.judged else self.plan.judging_seeds

    def contenders(self, arm: Arm) -> list[Candidate]:
        """The candidates that can win the arm's search."""
        return [
            each
            for each in self.candidates
            if (each.arm == arm.name and each.point) or ((fixed := self.fixed(each)) and fixed.may_win)
        ]

    def candidate_in(self, row: Row) -> Candidate | None:
        """None while the row's search has no winner."""
        if row.role:
            return next(
                (each for each in self.candidates if (each.arm, each.role) == (row.arm, row.role)), None
            )
        winner = self.outcome.winners.get(row.arm) if self.outcome else None
        return None if winner is None else self.candidates[winner]

    @property
    def succeeded(self) -> bool:
        return any(map(self.is_done, self.runs.values())) and not self.failed_runs()

    def share_done(self) -> float:
        """A search may need more steps than expected, so the share stays short of 1."""
        return min(0.99, self.steps_done() / self.plan.expected_steps())

    def failed_runs(self) -> list[Run]:
        return [run for run in self.runs.values() if run.failure]

    def steps_done(self) -> int:
        return sum(run.step for run in self.runs.values())

    def is_done(self, run: Run) -> bool:
        return not run.diverged and run.step == self.candidates[run.key.candidate].setup.steps

    def mean_score(self, runs: Iterable[Run], step: int) -> float | None:
        """None until every one of the runs has been scored at that step."""
        scores = [run.score(self.plan.score, step) for run in runs]
        return (
            fmean(score for score in scores if score is not None) if scores and None not in scores else None
        )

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

    def add_candidate(self, arm: str, role: Role, setup: Setup, point: Point | None = None) -> Candidate:
        candidate = Candidate(number=len(self.candidates), arm=arm, role=role, setup=setup, point=point)
        stored = StoredCandidate.model_validate(candidate.model_dump(exclude={"setup": {"inputs"}}))
        _write(self.folder / "candidates" / f"{candidate.number:03d}.json", stored)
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
            code="+".join(
                filter(None, [launch.code[candidate.arm], launch.own_methods.get(candidate.setup.method)])
            ),
            worker=result.worker,
            ended=time.time(),
            checksum=zlib.crc32(result.checkpoint) if result.checkpoint else None,
        )
        run = Run(
            key=key,
            commits=[*before.commits, commit],
            evaluations=[
                *before.evaluations,
                *(StoredEvaluation(**dict(each)) for each in result.evaluations),
            ],
            diverged=result.diverged,
        )
        self._store(run)
        for path in self.checkpoint_file(run).parent.glob("checkpoint-*"):
            if path != self.checkpoint_file(run):
                path.unlink()
        return run

    def add_arrays(self, run: Run, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Store more arrays under the run's last step."""
        path = self._file(run.key, "arrays", run.step)
        write_whole(
            path, save(load_file(path) | {f"{run.step}/{name}": each for name, each in arrays.items()})
        )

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
        """A task's finished runs, from the highest score down."""
        finished = [run for run in self.runs.values() if run.key.task == task and self.is_done(run)]
        return sorted(finished, key=lambda run: (-run.evaluations[-1].scores[self.plan.score], run.key))

    def _candidate(self, stored: StoredCandidate) -> Candidate:
        fields = stored.model_dump()
        fields["setup"]["inputs"] = self.plan.setup_of(stored.arm).inputs
        return Candidate.model_validate(fields)

    def _has_whole_arrays(self, run: Run) -> bool:
        for path in (self._file(run.key, "arrays", commit.step) for commit in run.commits):
            try:
                safe_open(path, "numpy")
            except (OSError, SafetensorError):
                log.warning("%s is damaged; running the sweep again will redo it", path)
                return False
        return True

    def _store(self, run: Run) -> Run:
        _write(self.folder / "runs" / str(run.key) / "run.json", run)
        self.runs[run.key] = run
        return run

    def _file(self, key: RunKey, kind: str, step: int) -> Path:
        return self.folder / "runs" / str(key) / f"{kind}-{step}.safetensors"
