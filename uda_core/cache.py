"""The cache: files that take long to make, written once and shared by every run on a machine."""

import errno
import json
import logging
import os
import shutil
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from rich.filesize import decimal

from uda_core.errors import InputError
from uda_core.files import check_locks, digest, replacing, write_whole

log = logging.getLogger(__name__)
_ALWAYS_CHECKED_BYTES = 256 << 20
_BLOCK_BYTES = 1 << 20


def cache_root() -> Path:
    return Path(os.environ.get("UDA_CACHE_DIR") or user_cache_path("uda-sweep")).expanduser().absolute()


def cache_name(pattern: str, *key: object, version: int) -> str:
    """`pattern`, with a hash of all that decides the file's content in place of its `{}`.

    Raise `version` whenever the code that writes the file changes what it holds, so that old files go unused.
    """
    return pattern.replace("{}", digest(version, *key))


def cached(name: str, write: Callable[[Path], object], size: int = 0) -> str:
    """Make sure that the cache has the file `name` undamaged, calling `write` in one process if not.

    `size` is the space that it will need.
    """
    path = cache_root() / name
    if _is_whole(path):
        return name
    path.parent.mkdir(parents=True, exist_ok=True)
    check_locks(path.parent)
    with lock_of(path):
        remove_scraps(path)
        if _is_whole(path):
            return name
        if path.exists() and seal_of(path).exists():
            log.warning(f"{path} is damaged, so it is made again")
        path.unlink(missing_ok=True)
        if size > (free := shutil.disk_usage(path.parent).free):
            raise OSError(
                errno.ENOSPC,
                f"the cache needs {decimal(size)} more, and {cache_root()} has {decimal(free)} free; "
                "make room, as with `uda-sweep data --clear`, or set UDA_CACHE_DIR to another disk",
            )
        with replacing(path) as scratch:
            write(scratch)
        _seal(path, _stamp(path))
    return name


def _is_whole(path: Path) -> bool:
    """By its checksum. A large file is read for that only if something has written to it or copied it."""
    try:
        sealed_stamp, checksum = json.loads(seal_of(path).read_bytes())
        stamp = _stamp(path)
    except (OSError, ValueError, TypeError):
        return False
    is_untouched = stamp == tuple(sealed_stamp)
    if is_untouched and stamp[0] > _ALWAYS_CHECKED_BYTES:
        return True
    if _checksum(path, stamp) != checksum:
        return False
    if not is_untouched:
        # The cache may be read-only.
        with suppress(OSError):
            _seal(path, stamp)
    return True


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _checksum(path: Path, stamp: tuple[int, ...]) -> int:
    """`stamp` makes a process read each version of the file once."""
    checksum = 0
    with path.open("rb") as file:
        for block in iter(partial(file.read, _BLOCK_BYTES), b""):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _seal(path: Path, stamp: tuple[int, ...]) -> None:
    write_whole(seal_of(path), json.dumps([stamp, _checksum(path, stamp)]))


def seal_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.checksum")


def lock_of(path: Path) -> FileLock:
    return FileLock(path.with_name(f".{path.name}.lock"))


def remove_scraps(path: Path) -> None:
    for abandoned in path.parent.glob(f".{path.name}.*.partial"):
        abandoned.unlink()


def cache_file(name: str) -> Path:
    path = cache_root() / name
    if not path.exists():
        raise InputError(f"{path} is missing; every node must see the prepared data at UDA_CACHE_DIR")
    return path
