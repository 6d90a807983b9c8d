"""The W&B project that the user names."""

import re
from dataclasses import dataclass
from typing import Self

from uda_core.errors import InputError

_WRITTEN = re.compile(r"(?:(?P<entity>\w[\w.-]*)/)?(?P<name>\w[^/\\#?%:\n]{0,127})")


@dataclass(frozen=True)
class Project:
    entity: str | None
    """None for the user's default."""
    name: str

    @classmethod
    def parse(cls, written: str) -> Self:
        match = _WRITTEN.fullmatch(written)
        if not match:
            raise InputError(
                f"--wandb takes PROJECT or ENTITY/PROJECT, not {written!r:.60}: "
                "a name starts with a letter or digit, has at most 128 characters, and none of \\ # ? % :"
            )
        return cls(match["entity"], match["name"])

    def __str__(self) -> str:
        return f"{self.entity}/{self.name}" if self.entity else self.name
