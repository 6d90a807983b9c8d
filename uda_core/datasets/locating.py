"""Finding the image that a list means, although its path was written for another machine or folder."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from uda_core.datasets.folders import image_names
from uda_core.datasets.names import composed, plain

Key = tuple[str, ...]


def _key(path: str) -> Key:
    """What is left of a path when repacks add or drop `images/` and respell folders."""
    *folders, file = path.split("/")
    return (*(name for name in map(plain, folders) if name not in ("", "images")), composed(file).lower())


class ImageFinder:
    """Domains often share file and class names, so a loose match is sought in the domain's `home` alone."""

    def __init__(self, root: Path, home: Path | None = None) -> None:
        self.root = root
        self.home = home or root

    def find(self, path: str, label: str | None) -> str | None:
        """The one image that `path` can mean, relative to the root unless it lies elsewhere."""
        parts = [part for part in path.split("/") if part not in ("", ".", "..")]
        for candidate in (path, *("/".join(parts[start:]) for start in range(len(parts) - 1))):
            # Unlike Path.is_file, this is simply false for a name that no file could have.
            if os.path.isfile(self.root / candidate):  # noqa: PTH113
                return self._relative(self.root / candidate)
        found = self._loose_matches(_key(path), label)
        return self._relative(self.home / found[0]) if len(found) == 1 else None

    def _relative(self, file: Path) -> str:
        return (file.relative_to(self.root) if file.is_relative_to(self.root) else file).as_posix()

    def _loose_matches(self, key: Key, label: str | None) -> list[str]:
        whole, endings = self._files
        if own := [place for place, name in enumerate(key[:-1]) if name == plain(self.home.name)]:
            key = key[own[-1] + 1 :]
        for start in range(len(key)):
            if key[start:] in whole:
                return whole[key[start:]]
        found = endings.get(key, [])
        # A repack into class folders has a copy for each label that the list gives a file.
        return found if len(found) == 1 or label is None else whole.get((plain(label), key[-1]), [])

    @cached_property
    def _files(self) -> tuple[dict[Key, list[str]], dict[Key, list[str]]]:
        """The home's images by their whole path, and by each shorter ending of it."""
        whole, endings = defaultdict(list), defaultdict(list)
        for name in image_names(self.home):
            key = _key(name)
            whole[key].append(name)
            for start in range(1, len(key)):
                endings[key[start:]].append(name)
        return whole, endings
