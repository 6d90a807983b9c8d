"""What a user asks for, on the command line or from Python. Reading it needs no PyTorch."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from sweeps.reports.tracking.project import Project
from sweeps.spaces.loading import find_space, load_space
from sweeps.spaces.schema import Space
from uda_core.errors import InputError
from uda_core.settings import Strict

SPACE_FLAGS = (
    *("dataset", "tasks", "backbone", "frozen", "label", "drop"),
    *("steps", "samples", "seeds", "recipe"),
)
"""Each replaces the space's key of the same name."""


class Request(Strict):
    name: str
    space: Space
    command: str
    """The command line that asks for the same."""
    space_flags: dict[str, object]
    assigned: dict[str, str]
    """What `--set` gave."""
    uses_ray: bool = True
    data_root: Path | None = None
    out: Path | None = None
    max_concurrent: int | None = Field(default=None, ge=1)
    trials_per_gpu: int | None = Field(default=None, ge=1, le=100)
    address: str | None = None
    wandb: Project | None = None
    keeps_record: bool = True
    """False if the caller will delete it, so that no advice may name it."""
    dry_run: bool = False
    accept_code_change: bool = False

    @classmethod
    def from_flags(cls, flags: Mapping[str, Any], command: str) -> Self:
        """`flags` are those of `run`, which has a `space`, or of `train`, which has a `method`."""
        given = {name: value for name, value in flags.items() if value not in (None, (), [])}
        if "space" in given:
            path = find_space(given.pop("space"))
            name, space = path.stem, load_space(path).with_methods(given.pop("add_method", ()))
        else:
            space = Space.parse({"method": given.pop("method")})
            name, given["uses_ray"] = space.written_arms[0].name, False
        if "out" in given:
            given["out"] = Path(given["out"]).expanduser()
        if "wandb" in given:
            given["wandb"] = Project.parse(given["wandb"])
        given.setdefault("data_root", os.environ.get("UDA_DATA_ROOT") or None)
        given["space_flags"] = {flag: given.pop(flag) for flag in SPACE_FLAGS if flag in given}
        given["assigned"] = parse_assignments(given.pop("set", ()))
        return cls.parse(given | {"name": name, "space": space, "command": command})


def parse_assignments(assignments: Sequence[str]) -> dict[str, str]:
    assigned = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}")
        if key in SPACE_FLAGS:
            raise InputError(f"{key} has a flag of its own: --{key}")
        assigned[key] = value
    return assigned
