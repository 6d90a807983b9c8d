"""Listing and clearing the cache."""

import re
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from uda_core.cache import cache_root, lock_of, remove_scraps, seal_of
from uda_core.errors import InputError
from uda_core.inputs.kinds import KINDS
from uda_core.inputs.rows import Rows

# Only what can be made again. Downloaded datasets, and whatever else shares the root, are left alone.
_NAMES = {
    **{kind.cache_folder: r"[0-9a-f]{16}\.arrow" for kind in KINDS.values()},
    "labels": r"[0-9a-f]{16}\.arrow",
    "geometry": r"[0-9a-f]{16}\.safetensors",
    "index": r"[0-9a-f]{16}\.parquet",
    "weights": r".+-uda-[0-9a-f]{16}\.safetensors",
}


def cached_files() -> list[Path]:
    """Finished files, and those of which a killed writer left a part."""
    found = set()
    for kind, pattern in _NAMES.items():
        for path in (cache_root() / kind).glob("*"):
            name = re.sub(r"^\.(.+)\.\d+\.partial$", r"\1", path.name)
            if re.fullmatch(pattern, name):
                found.add(path.with_name(name))
    return sorted(found)


def size_on_disk(path: Path) -> int:
    return sum(
        part.stat().st_size for part in (path, *path.parent.glob(f".{path.name}.*.partial")) if part.exists()
    )


def contents(path: Path) -> str:
    if not path.exists():
        return "unfinished"
    if path.suffix != ".arrow":
        return ""
    try:
        rows = Rows(path)
    except InputError:
        return "damaged"
    return f"{rows.title} {len(rows):,} × {'×'.join(map(str, rows.shape))}".strip()


def clear_cache() -> int:
    """Delete all that is not being written just now, and return the bytes freed."""
    freed = 0
    for path in cached_files():
        with suppress(Timeout), lock_of(path).acquire(blocking=False):
            freed += size_on_disk(path)
            remove_scraps(path)
            path.unlink(missing_ok=True)
            seal_of(path).unlink(missing_ok=True)
    return freed
