"""Which domains a user's folder holds: folders of images, image lists, or feature tables."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from uda_core.datasets.folders import IMAGE_SUFFIXES, folder_entries, image_names, is_stray, subfolders
from uda_core.datasets.images import ImageFiles
from uda_core.datasets.lists import LIST_FOLDERS, is_list, list_entries, list_reader
from uda_core.datasets.locating import ImageFinder
from uda_core.datasets.names import plain
from uda_core.datasets.readers import Entry, Reader
from uda_core.datasets.tables.files import TABLE_SUFFIXES
from uda_core.datasets.tables.format import ColumnChoices
from uda_core.datasets.tables.reader import TableReader
from uda_core.errors import InputError

log = logging.getLogger(__name__)
Readers = dict[str, Callable[[], Reader]]


def find_domains(root: Path, choices: ColumnChoices) -> Readers:
    """A reader for each domain, by name. One that cannot be read complains only when it is used."""
    images = _image_domains(root)
    tables = _by_name((path.stem, path) for path in _files(root, TABLE_SUFFIXES))
    if len(images) >= 2:
        if tables:
            log.info(f"{root} holds images, so its tables are left out: {', '.join(tables)}")
        return dict(sorted(images.items()))
    if len(tables) >= 2:
        return {name: cache(partial(TableReader.read, path, choices)) for name, path in tables.items()}
    found = [*(f"images for {name}" for name in images), *(f"a table for {name}" for name in tables)]
    raise InputError(
        f"{root} needs at least two domains, either all folders or lists of images or all feature tables; "
        f"it has {' and '.join(found) or 'none'}"
    )


def read_images(path: Path) -> ImageFiles:
    """One image, a folder of them, or a list of them."""
    if path.is_dir():
        return _folder_reader(path)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageFiles(path.name, path.parent, [Entry(path.name, None)])
    if path.suffix.lower() == ".txt":
        finder = _finder_for(path.absolute())
        return ImageFiles(path.stem, finder.root, list_entries(path, finder))
    raise InputError(f"this model takes an image, a folder of them or a .txt list of them, not {path}")


def _finder_for(listing: Path) -> ImageFinder:
    """A list's images lie under the dataset's folder, in any sub-folder that it is named after."""
    root = listing.parent.parent if listing.parent.name in LIST_FOLDERS else listing.parent
    words = re.split(r"[\W_]+|(?=List$)", listing.stem)
    folders = {plain(folder.name): folder for folder in _domain_folders(root)}
    beginnings = (plain("".join(words[:count])) for count in range(len(words), 0, -1))
    return ImageFinder(root, next((folders[name] for name in beginnings if name in folders), None))


def _image_domains(root: Path) -> Readers:
    places = (root, *(root / name for name in LIST_FOLDERS))
    finders = {
        path: _finder_for(path) for place in places for path in _files(place, (".txt",)) if is_list(path)
    }
    claims = Counter(finder.home for finder in finders.values())
    lists = _by_name(
        (finder.home.name if finder.home != root and claims[finder.home] == 1 else path.stem, path)
        for path, finder in finders.items()
    )
    readers: Readers = {
        name: cache(partial(list_reader, name, path, finders[path])) for name, path in lists.items()
    }
    listed = set(claims)
    for read in readers.values():
        with suppress(InputError):
            for parent in {entry.name.rpartition("/")[0] for entry in read().entries()}:
                listed |= {root / parent, *(root / parent).parents}
    for folder in _domain_folders(root):
        if folder not in listed and any(image_names(folder)):
            readers.setdefault(folder.name, cache(partial(_folder_reader, folder)))
    return readers


def _folder_reader(folder: Path) -> ImageFiles:
    return ImageFiles(folder.name, folder, folder_entries(folder))


def _domain_folders(root: Path) -> list[Path]:
    # A sweep that was started in this folder has left its figures here.
    folders = [each for each in subfolders(root) if each.name not in LIST_FOLDERS]
    folders = [each for each in folders if not [*each.glob("sweep.json"), *each.glob("*/sweep.json")]]
    return subfolders(folders[0]) if [plain(folder.name) for folder in folders] == ["images"] else folders


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    paths = sorted(path for path in folder.glob("*") if path.suffix.lower() in suffixes)
    return [path for path in paths if path.is_file() and not is_stray(path.name)]


def _by_name(named: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for name, path in named:
        if paths.setdefault(name, path) != path:
            raise InputError(f"{paths[name]} and {path} are both the domain {name}; move one away")
    return paths
