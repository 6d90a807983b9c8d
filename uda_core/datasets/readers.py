"""A reader gives one domain's rows: the name, label and bytes of each."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from uda_core.datasets.tables.format import ColumnFormat
from uda_core.errors import InputError


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    label: str | None


class Reader(ABC):
    """One split of one domain."""

    title: str
    noun: str
    """What messages call its rows."""
    how_to_label: str
    """Advice for a user who meant it to have labels."""
    numbering: Mapping[str, str] = {}
    """For an image list, the class name behind each class number, if the images' folders show it."""

    @abstractmethod
    def signature(self) -> str:
        """A hash that is quick to compute, and changes whenever the content may have."""

    @abstractmethod
    def entries(self) -> Sequence[Entry]: ...

    @abstractmethod
    def content(self, position: int) -> bytes: ...

    def content_id(self, position: int) -> str:
        return hashlib.sha256(self.content(position)).hexdigest()[:16]

    @property
    def columns(self) -> ColumnFormat | None:
        """If this is a table, how other tables are to be read so that they match it."""
        return None

    def remarks(self) -> list[str]:
        """What was guessed in reading it, for the user to check."""
        return []


def file_stamp(path: Path) -> tuple[str, int, int, int]:
    try:
        status = path.stat()
    except OSError as error:  # A broken link, usually.
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    return str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def changed_while_read(what: object) -> InputError:
    return InputError(f"{what} changed while it was being read; run the command again once it is complete")
