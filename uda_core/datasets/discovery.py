"""Which domains a user's folder holds: folders of images, image lists, or feature tables."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from uda_core.datasets.folders import (
    IMAGE_SUFFIXES,
    SPLITS,
    checked_images,
    file_names,
    folder_reader,
    image_names,
    is_stray,
    subfolders,
)
from uda_core.datasets.images import ImageFiles, ImageReader
from uda_core.datasets.lists import LIST_FOLDERS, is_list, list_entries, list_reader
from uda_core.datasets.locating import ImageFinder
from uda_core.datasets.names import plain
from uda_core.datasets.readers import Entry, Reader
from uda_core.datasets.tables.arrays import domain_and_role
from uda_core.datasets.tables.files import TABLE_SUFFIXES, table_name
from uda_core.datasets.tables.format import NO_CHOICES, ColumnChoices
from uda_core.datasets.tables.reader import read_rows
from uda_core.errors import InputError, some_of

log = logging.getLogger(__name__)
_SPLIT = re.compile(rf"(?:^|[_. -])({'|'.join(sorted(SPLITS))})(?:[_. -]|$)", re.IGNORECASE)
Readers = dict[str, Callable[[], Reader]]


def find_domains(root: Path, choices: ColumnChoices) -> Readers:
    """A reader for each domain, by name. One that cannot be read complains only when it is used."""
    (images, used), table_files = _image_domains(root), _files(root, TABLE_SUFFIXES)
    arrays = {domain_and_role(path)[0]: path for path in table_files if path.suffix == ".npy"}
    others = ((str(table_name(path)), path) for path in table_files if path.suffix != ".npy")
    tables = _by_name([*arrays.items(), *others])
    readers = dict(sorted(images.items()))
    if len(images) < 2:
        readers = {name: cache(partial(read_rows, tables[name], choices)) for name in sorted(tables)}
        used = set(table_files)
    unused = sorted(path.name for path in {*root.iterdir()} - used if not is_stray(path.name))
    if len(readers) < 2:
        found = [*(f"images for {name}" for name in images), *(f"a table for {name}" for name in tables)]
        raise InputError(
            f"{root} needs at least two domains, either all folders or lists of images or all tables "
            f"({', '.join(TABLE_SUFFIXES)}); it has {' and '.join(found) or 'none'}"
        )
    if unused:
        log.info(f"Left out of {root}, as no domains of the same kind: {some_of([*map(ascii, unused)])}")
    return readers


def domain_of_split(name: str) -> str:
    """`a` for `a_train` or `test_a`. Empty if the name is not that of a split."""
    return _SPLIT.sub("", name, count=1) if _SPLIT.search(name) else ""


def split_domains(names: Collection[str]) -> dict[str, tuple[str, str]]:
    """For each X of which there are `X_train` and `X_test`, those two names."""
    splits: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        if found_split := _SPLIT.search(name):
            splits[domain_of_split(name)][found_split[1].lower().removesuffix("ing")] = name
    found = {
        domain: (each["train"], each.get("test") or each[min(each.keys() - {"train"})])
        for domain, each in splits.items()
        if domain and domain not in names and "train" in each and len(each) > 1
    }
    # If these are all that there is, the user means to adapt from one to the other.
    return found if len(names) - sum(len(splits[domain]) - 1 for domain in found) > 1 else {}


def read_images(path: Path, *, with_labels: bool = False) -> ImageReader:
    """One image, or a folder, list or table of them. Without labels, any layout of folders will do."""
    if path.is_dir() and with_labels:
        return folder_reader(path)
    if path.is_dir():
        names, remarks = checked_images(path, list(file_names(path)))
        return ImageFiles(path.name, path, [Entry(name, None) for name in names], remarks=remarks)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageFiles(path.name, path.parent, [Entry(path.name, None)])
    if path.suffix.lower() == ".txt":
        finder = _finder_for(path.absolute())
        if with_labels:
            return list_reader(path.stem, path, finder)
        return ImageFiles(path.stem, finder.root, list_entries(path, finder))
    if path.suffix.lower() == ".parquet" and isinstance(table := read_rows(path, NO_CHOICES), ImageReader):
        return table
    raise InputError(f"this model takes an image, or a folder, .txt list or Parquet file of them, not {path}")


def _finder_for(listing: Path) -> ImageFinder:
    """A list's images lie under the dataset's folder, in any sub-folder that it is named after."""
    root = listing.parent.parent if listing.parent.name in LIST_FOLDERS else listing.parent
    words = re.split(r"[\W_]+|(?=List$)", listing.stem)
    folders = {plain(folder.name): folder for folder in _domain_folders(root)}
    beginnings = (plain("".join(words[:count])) for count in range(len(words), 0, -1))
    return ImageFinder(root, next((folders[name] for name in beginnings if name in folders), None))


def _image_domains(root: Path) -> tuple[Readers, set[Path]]:
    """With the files and folders that they draw on."""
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
    folders = [each for each in _domain_folders(root) if each not in listed and any(image_names(each))]
    if below := _domains_below_splits(folders):
        readers |= {name: cache(partial(folder_reader, folders[0].parent, name)) for name in below}
    else:
        readers = {each.name: cache(partial(folder_reader, each)) for each in folders} | readers
    return readers, {part for each in (*listed, *folders, *finders) for part in (each, each.parent)}


def _domains_below_splits(folders: Sequence[Path]) -> list[str]:
    """Those of `SPLIT/DOMAIN/CLASS/`. With one level less, the splits are themselves the domains."""
    if not SPLITS & {each.name.lower() for each in folders}:
        return []
    inner = [each for folder in folders for each in subfolders(folder)]
    names = sorted({each.name for each in inner})
    classes = Counter(below.name for each in inner for below in subfolders(each))
    shares_classes = sum(count > 1 for count in classes.values()) > 1
    are_domains = len(names) > 1 and not {*SPLITS, "images"} & {*map(str.lower, names)}
    return names if are_domains and shares_classes else []


def _domain_folders(root: Path) -> list[Path]:
    # A sweep that was started in this folder has left its figures here.
    folders = [each for each in subfolders(root) if each.name not in LIST_FOLDERS]
    folders = [each for each in folders if not [*each.glob("sweep.json"), *each.glob("*/sweep.json")]]
    return subfolders(folders[0]) if [plain(folder.name) for folder in folders] == ["images"] else folders


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    paths = sorted(path for path in folder.glob("*") if path.name.lower().endswith(suffixes))
    return [path for path in paths if path.is_file() and not is_stray(path.name)]


def _by_name(named: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for name, path in named:
        if paths.setdefault(name, path) != path:
            raise InputError(f"{paths[name]} and {path} are both the domain {name}; move one away")
    return paths
