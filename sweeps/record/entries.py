"""The JSON documents of a record. A change here is a change of format: see docs/record.md."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from sweeps.spaces.plan import Plan, Point, Setup
from uda_core.training.run import Evaluation

FORMAT = 1
Role = Literal["arm", "search", "paper", "source_only"]


class Launch(BaseModel):
    """One start of the sweep: what is needed to repeat it."""

    command: str
    time: str
    code: str
    versions: dict[str, str]
    hardware: str
    own_methods: dict[str, str] = {}
    """The fingerprint of each of the user's methods."""

    def code_of(self, method: str) -> str:
        return f"{self.code}+{self.own_methods[method]}" if method in self.own_methods else self.code


class Header(BaseModel):
    format: int = FORMAT
    id: str
    """Tells this sweep from any other, even one with the same plan."""
    plan: Plan
    launches: list[Launch]


class Candidate(BaseModel):
    number: int
    arm: str
    role: Role
    """A grid's arm, a point that the search chose, or one of its two references."""
    setup: Setup
    point: Point | None = None
    """Its place on the arm's axes, if it has one."""


class RunKey(NamedTuple):
    candidate: int
    task: int
    seed: int

    def __str__(self) -> str:
        return f"c{self.candidate:03d}-t{self.task}-s{self.seed}"


class Stretch(BaseModel):
    """Training that was committed in one piece."""

    step: int
    """Where it ended."""
    seconds: float
    code: str
    worker: str
    ended: float
    """Unix time."""
    checksum: int | None = None
    """CRC-32 of the checkpoint that was stored with it, if one was."""


class Run(BaseModel):
    key: RunKey
    stretches: list[Stretch] = []
    evaluations: list[Evaluation] = []
    diverged: bool = False
    failure: str | None = None
    """The traceback, if the last attempt raised."""

    @property
    def step(self) -> int:
        return self.stretches[-1].step if self.stretches else 0

    @property
    def seconds(self) -> float:
        return sum((stretch.seconds for stretch in self.stretches), 0.0)

    @property
    def cause(self) -> str:
        """The traceback's last line, or nothing."""
        return self.failure.strip().splitlines()[-1] if self.failure else ""

    def score(self, name: str, step: int) -> float | None:
        return next((found.scores[name] for found in self.evaluations if found.step == step), None)


class Outcome(BaseModel):
    """Exists once nothing is left to run."""

    winners: dict[str, int]
    """The winning candidate of each arm that was searched, if any of its candidates finished."""
