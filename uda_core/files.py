"""Reading text, writing files whole or not at all, and naming things by their content."""

import fcntl
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from uda_core.errors import InputError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is complete and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def digest(*parts: object) -> str:
    """Sixteen hex digits that stand for any JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def formats_to_migrate(folder: Path, written: int, current: int) -> range:
    """The formats that a record or a model must pass through to reach today's."""
    if written > current:
        raise InputError(f"{folder} has format {written}; this uda-sweep reads up to {current}; upgrade it")
    return range(written, current)


def portable(path: str | Path) -> str:
    """A path as a record holds it. Records are shared, so it starts from the working folder, or from `~`."""
    given = Path(path)
    if not given.is_absolute():
        return str(path)
    if given.is_relative_to(Path.home()) and not Path.cwd().is_relative_to(Path.home()):
        return str("~" / given.relative_to(Path.home()))
    relative = os.path.relpath(given.resolve())
    # A bare word could be taken for the name of a benchmark or a space.
    return relative if "/" in relative else f"./{relative}"


def check_locks(folder: Path) -> None:
    """Some network and cluster file systems have none, and a lock there would seem taken for ever."""
    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            raise InputError(
                f"the file system of {folder} has no locks ({error.strerror}); "
                "put --out and UDA_CACHE_DIR on another, such as a local disk"
            ) from None


def is_locked(path: Path) -> bool:
    """It only reads, so the folder may be somebody else's."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
