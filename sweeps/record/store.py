"""Reading and writing a sweep's folder. Each file is replaced whole, so a reader never sees half of one."""

import json
import logging
import time
import zlib
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sweeps.record.entries import FORMAT, Candidate, Header, Outcome, Role, Run, RunKey, Stretch
from sweeps.spaces.plan import Arm, Plan, Point, Setup
from uda_core.errors import InputError
from uda_core.files import write_whole
from uda_core.training.run import Progress

log = logging.getLogger(__name__)
HEADER = "sweep.json"
KEPT_MODELS = 5
Document = TypeVar("Document", bound=BaseModel)


def read_header(folder: Path) -> Header:
    path = folder / HEADER
    if not path.is_file():
        raise InputError(f"{folder} is not a sweep: it has no {HEADER}")
    try:
        written = json.loads(path.read_bytes())["format"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged") from None
    if written != FORMAT:
        raise InputError(
            f"{folder} has format {written}; this uda-sweep reads format {FORMAT}, so upgrade it"
        )
    return _read(Header, path)


def _read(kind: type[Document], path: Path) -> Document:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(f"{path} is damaged") from None


def _read_if_whole(kind: type[Document], path: Path) -> Document | None:
    """For what running the sweep again makes anew."""
    try:
        return _read(kind, path)
    except FileNotFoundError:
        return None
    except InputError as error:
        log.warning("%s; running the sweep again will redo it", error)
        return None


def _write(path: Path, document: BaseModel) -> None:
    write_whole(path, document.model_dump_json(indent=1))


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.header = read_header(folder)
        # In this order, a record that is growing never shows a run without its candidate.
        self.outcome = _read_if_whole(Outcome, folder / "outcome.json")
        runs = (_read_if_whole(Run, path) for path in sorted(folder.glob("runs/*/run.json")))
        self.runs = {run.key: run for run in runs if run and self._has_whole_arrays(run)}
        candidates = (_read(Candidate, path) for path in folder.glob("candidates/[0-9]*.json"))
        self.candidates = sorted(candidates, key=lambda candidate: candidate.number)

    @property
    def plan(self) -> Plan:
        return self.header.plan

    def run(self, key: RunKey) -> Run:
        """A run that has not started is one with nothing in it."""
        return self.runs.get(key) or Run(key=key)

    def runs_of(self, candidate: Candidate, seeds: Iterable[int]) -> list[Run]:
        tasks = range(len(self.plan.tasks))
        return [self.run(RunKey(candidate.number, task, seed)) for seed in seeds for task in tasks]

    def entrants(self, arm: Arm) -> list[Candidate]:
        """The candidates that can win an arm's search: those on its axes, and a lone search's references.

        The paper's setting cannot win by ignoring what the user has fixed.
        """
        references = ["source_only"] if self.plan.kind == "search" else []
        if (
            references
            and arm.paper_setting
            and arm.setup.overrides.items() <= arm.paper_setting.settings.items()
        ):
            references.append("paper")
        return [
            each
            for each in self.candidates
            if (each.arm == arm.name and each.point) or each.role in references
        ]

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
        stretch = next((stretch for stretch in run.stretches if stretch.step >= step), None)
        if stretch is None:
            return None
        with safe_open(self._file(run.key, "arrays", stretch.step), "numpy") as stored:
            names = stored.keys()
            return stored.get_tensor(f"{step}/{name}") if f"{step}/{name}" in names else None

    def checkpoint(self, run: Run) -> bytes | None:
        """None if it was deleted or is damaged."""
        path = self.checkpoint_file(run)
        content = path.read_bytes() if path.exists() else None
        return content if content and zlib.crc32(content) == run.stretches[-1].checksum else None

    def checkpoint_file(self, run: Run) -> Path:
        return self._file(run.key, "checkpoint", run.step)

    def add_candidate(self, arm: str, role: Role, setup: Setup, point: Point | None = None) -> Candidate:
        candidate = Candidate(number=len(self.candidates), arm=arm, role=role, setup=setup, point=point)
        _write(self.folder / "candidates" / f"{candidate.number:03d}.json", candidate)
        self.candidates.append(candidate)
        return candidate

    def commit(self, key: RunKey, progress: Progress, checkpoint: bytes | None, worker: str) -> Run:
        """Store a stretch of training. It counts from the moment that `run.json` names it."""
        before = self.run(key)
        write_whole(self._file(key, "arrays", progress.step), save(progress.arrays))
        if checkpoint:
            write_whole(self._file(key, "checkpoint", progress.step), checkpoint)
        code = self.header.launches[-1].code_of(self.candidates[key.candidate].setup.method)
        stretch = Stretch(
            step=progress.step,
            seconds=progress.seconds,
            code=code,
            worker=worker,
            ended=time.time(),
            checksum=zlib.crc32(checkpoint) if checkpoint else None,
        )
        run = Run(
            key=key,
            stretches=[*before.stretches, stretch],
            evaluations=before.evaluations + progress.evaluations,
            diverged=progress.diverged,
        )
        self._store(run)
        for path in self.checkpoint_file(run).parent.glob("checkpoint-*"):
            if path != self.checkpoint_file(run):
                path.unlink()
        return run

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

    def _has_whole_arrays(self, run: Run) -> bool:
        for path in (self._file(run.key, "arrays", stretch.step) for stretch in run.stretches):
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
