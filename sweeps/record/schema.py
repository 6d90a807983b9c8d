"""The files of a record, and the schema of its JSON documents. `spaces/definition.py` is part of that schema.

A new key needs a default that says what older records did. Any other change is a new format: raise FORMAT,
add a step to migrations.py, and describe it in docs/record.md.
"""

from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from sweeps.spaces.definition import Definition, PlannedTask, Point, Setup
from sweeps.spaces.plan import Role
from uda_core.files import digest
from uda_core.inputs.spec import InputSpec
from uda_core.models.spec import BackboneSpec
from uda_core.training.result import Evaluation

FORMAT = 2
HEADER, LOCK = "sweep.json", ".lock"


class Launch(BaseModel):
    """One start of the sweep: what is needed to repeat it."""

    command: str
    time: str
    code: dict[str, str]
    """By arm, the fingerprint of the code that its runs use."""
    versions: dict[str, str]
    hardware: str
    own_methods: dict[str, str] = {}
    """For each of the user's methods, the hash that names its copy in the record."""

    def code_of(self, arm: str, method: str) -> str:
        """The arm's fingerprint, followed for a user's method by `+` and the hash of its file."""
        return "+".join(filter(None, (self.code[arm], self.own_methods.get(method))))


class Header(BaseModel):
    """`sweep.json`."""

    format: int = FORMAT
    id: str
    """Tells this sweep from any other, even one with the same plan."""
    plan: Definition
    launches: list[Launch]
    not_recorded: list[str] = []
    """Keys of the plan's identity that an older format did not record, and that a launch may fill in."""


class Candidate(BaseModel):
    """`candidates/N.json`: one setting, which runs on every task. The file leaves its arm's inputs out."""

    number: int
    arm: str
    role: Role
    setup: Setup
    point: Point | None = None
    """Its place on the arm's axes, if it has one."""
    by_tpe: bool = False
    """Whether TPE chose it from earlier results, rather than by chance or as a start."""

    @property
    def proposed(self) -> bool:
        """Whether a search chose it. Any other candidate is one of the plan's fixed ones."""
        return self.role == "search"

    @property
    def is_baseline(self) -> bool:
        """Whether it is the source-only run that a search adds."""
        return self.role == "source_only"


class RunKey(NamedTuple):
    candidate: int
    task: int
    seed: int

    def __str__(self) -> str:
        return f"c{self.candidate:03d}-t{self.task}-s{self.seed}"


class Commit(BaseModel):
    """Training that was stored in one piece."""

    step: int
    """Where it ended."""
    seconds: float
    code: str
    worker: str
    ended: float
    """Unix time."""
    checksum: int | None = None
    """CRC-32 of the checkpoint that was stored with it, if one was."""


class Run(BaseModel, validate_by_name=True, serialize_by_alias=True):
    """`runs/KEY/run.json`."""

    key: RunKey
    commits: list[Commit] = Field(default=[], validation_alias="stretches", serialization_alias="stretches")
    evaluations: list[Evaluation] = []
    diverged: bool = False
    failure: str | None = None
    """The traceback, if the last attempt raised."""
    members: dict[int, float] = {}
    """Of a combined run, which is never trained: the weight of each candidate's run on this task and seed."""

    @property
    def step(self) -> int:
        return self.commits[-1].step if self.commits else 0

    @property
    def seconds(self) -> float:
        return sum((commit.seconds for commit in self.commits), 0.0)

    @property
    def cause(self) -> str:
        """The traceback's last line, or nothing."""
        return self.failure.strip().splitlines()[-1] if self.failure else ""

    def score(self, name: str, step: int) -> float | None:
        return next((found.scores[name] for found in self.evaluations if found.step == step), None)


class Outcome(BaseModel):
    """`outcome.json`, which exists once nothing is left to run."""

    winners: dict[str, int]
    """The winning candidate of each arm that was searched, if any of its candidates finished."""


def rows_file(folder: Path, fingerprint: str) -> Path:
    return folder / "data" / f"{fingerprint}.parquet"


def columns_file(folder: Path, task: PlannedTask) -> Path:
    """A source table's format, so that exporting needs no data."""
    return folder / "data" / f"{task.source_data}.columns.json"


def geometry_file(folder: Path, task: PlannedTask, spec: InputSpec) -> Path:
    """A task's geometry, so that scores can be replayed from the record alone."""
    backbone = spec.backbone or BackboneSpec(name=spec.kind, frozen=True)
    # The name is part of the format, so it takes these fields and no later ones.
    fields = backbone.model_dump(include={"name", "frozen", "pretrained", "image_size"})
    return folder / "data" / f"{digest(task.source_data, task.target_data, fields)}.geometry.safetensors"


def weights_file(folder: Path, spec: InputSpec) -> Path | None:
    """A frozen backbone's weights, if they came from the user's files and cannot be downloaded again."""
    blueprint = spec.backbone.blueprint if spec.backbone and spec.backbone.frozen else None
    return (
        folder / "data" / f"{blueprint.version}.weights.safetensors"
        if blueprint and blueprint.version
        else None
    )


def method_file(folder: Path, name: str, fingerprint: str) -> Path:
    """A user's method as it was. It is never run from here."""
    return folder / "methods" / f"{name}-{fingerprint}.py"
