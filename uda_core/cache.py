"""The cache: files that take long to make, written once and shared by every run on a machine."""

import errno
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from rich.filesize import decimal

from uda_core.errors import InputError
from uda_core.files import digest, replacing


def cache_root() -> Path:
    return Path(os.environ.get("UDA_CACHE_DIR") or user_cache_path("uda-sweep")).expanduser().absolute()


def cache_name(pattern: str, *key: object, version: int) -> str:
    """`pattern`, with a hash of all that decides the file's content in place of its `{}`.

    Raise `version` whenever the code that writes the file changes what it holds, so that old files go unused.
    """
    return pattern.replace("{}", digest(version, *key))


def cached(name: str, write: Callable[[Path], object], size: int = 0) -> str:
    """Make sure that the cache has the file `name`, calling `write` in one process if it does not.

    `size` is the space that it will need.
    """
    path = cache_root() / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with lock_of(path):
            remove_scraps(path)
            if not path.exists():
                if size > (free := shutil.disk_usage(path.parent).free):
                    raise OSError(
                        errno.ENOSPC,
                        f"the cache needs {decimal(size)} more, and {cache_root()} has {decimal(free)} free; "
                        "make room, as with `uda-sweep data --clear`, or set UDA_CACHE_DIR to another disk",
                    )
                with replacing(path) as scratch:
                    write(scratch)
    return name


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
