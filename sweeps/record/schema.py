"""The JSON documents of a record. They use no other class of ours, so those are free to change.

A new key needs a default that says what older records did. Any other change is a new format: raise FORMAT,
add a step to migrations.py, and describe it in docs/record.md.
"""

from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

FORMAT = 2
Scalar = bool | int | float | str


class Document(BaseModel):
    # A field that is added to the plan and forgotten here fails when it is first stored, and is not lost.
    model_config = ConfigDict(extra="forbid", validate_by_name=True, serialize_by_alias=True)


class StoredBackbone(Document):
    name: str
    frozen: bool
    pretrained: bool
    image_size: int


class StoredInputSpec(Document):
    kind: str
    backbone: StoredBackbone | None


class StoredSettings(Document):
    method: str
    recipe: str
    overrides: dict[str, Scalar]
    settings: dict[str, Scalar]


class StoredSetup(StoredSettings):
    inputs: list[StoredInputSpec]


class StoredAxis(Document):
    choices: list[Scalar]
    low: float
    high: float
    log: bool
    integer: bool


class StoredArm(Document):
    name: str
    setup: StoredSetup
    axes: dict[str, StoredAxis]
    start: list[dict[str, Scalar]]
    paper_setting: StoredSetup | None
    warmup: float = 0


class StoredTask(Document):
    name: str
    short: str
    classes: list[str]
    labelled: bool
    source_data: str
    target_data: str
    test_data: str | None


class StoredPresentation(Document):
    space: str
    description: str
    dataset_flags: list[str]
    references: dict[str, str]
    tick_columns: list[str]
    ticks: dict[str, list[str]]
    paper: dict[str, str | int] | None
    paper_rows: dict[str, str]
    figures: list[str]
    changed_settings: list[str]
    data_differences: list[str]
    method_files: dict[str, str] = {}
    ranked: bool = False


class StoredDefinition(Document):
    dataset: str
    metric: str
    recipe: str
    tasks: list[StoredTask]
    arms: list[StoredArm]
    source_only: StoredSetup | None
    score: str
    sampler: str = "tpe"
    rungs: list[float]
    reduction: float
    holdout: bool
    evaluations: int
    kept_features: str
    seed: int
    samples: int
    seeds: int
    search_seeds: int
    presentation: StoredPresentation


class Launch(Document):
    """One start of the sweep: what is needed to repeat it."""

    command: str
    time: str
    code: dict[str, str]
    """By arm, the fingerprint of the code that its runs use."""
    versions: dict[str, str]
    hardware: str
    own_methods: dict[str, str] = {}
    """For each of the user's methods, the hash that names its copy in the record."""


class Header(Document):
    """`sweep.json`."""

    format: int = FORMAT
    id: str
    """Tells this sweep from any other, even one with the same plan."""
    plan: StoredDefinition
    launches: list[Launch]
    not_recorded: list[str] = []
    """Keys of the plan's identity that an older format did not record, and that a launch may fill in."""


class StoredCandidate(Document):
    """`candidates/N.json`. Its input is its arm's."""

    number: int
    arm: str
    role: str
    setup: StoredSettings
    point: dict[str, Scalar] | None = None


class RunKey(NamedTuple):
    candidate: int
    task: int
    seed: int

    def __str__(self) -> str:
        return f"c{self.candidate:03d}-t{self.task}-s{self.seed}"


class Commit(Document):
    """Training that was stored in one piece."""

    step: int
    """Where it ended."""
    seconds: float
    code: str
    """The arm's fingerprint, followed for a user's method by `+` and the hash of its file."""
    worker: str
    ended: float
    """Unix time."""
    checksum: int | None = None
    """CRC-32 of the checkpoint that was stored with it, if one was."""


class StoredEvaluation(Document):
    step: int
    scores: dict[str, float]
    terms: dict[str, float]
    step_seconds: float


class Run(Document):
    """`runs/KEY/run.json`."""

    key: RunKey
    commits: list[Commit] = Field(default=[], validation_alias="stretches", serialization_alias="stretches")
    evaluations: list[StoredEvaluation] = []
    diverged: bool = False
    failure: str | None = None
    """The traceback, if the last attempt raised."""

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


class Outcome(Document):
    """`outcome.json`, which exists once nothing is left to run."""

    winners: dict[str, int]
    """The winning candidate of each arm that was searched, if any of its candidates finished."""
