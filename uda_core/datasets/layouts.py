"""Finding a benchmark's images under the data root, in its official layout or a common repack."""

from pathlib import Path

from uda_core.datasets.catalogue import Benchmark, Domain
from uda_core.datasets.folders import folder_reader, subfolders
from uda_core.datasets.images import ImageFiles
from uda_core.datasets.lists import list_entries
from uda_core.datasets.locating import ImageFinder
from uda_core.datasets.names import plain
from uda_core.datasets.readers import Entry
from uda_core.errors import InputError


def _domain_folder(benchmark: Benchmark, domain: Domain, root: Path) -> Path | None:
    wrappers = {plain(name) for name in benchmark.folders}
    wanted = {plain(name) for name in domain.names}
    # The set's own folder first: a `train` or `real` beside it may belong to anything.
    places = [*(child for child in subfolders(root) if plain(child.name) in wrappers), root]
    while places:
        place = places.pop(0)
        children = subfolders(place)
        if found := [child for child in children if plain(child.name) in wanted]:
            return found[0]
        inner = {"images"} if place == root else wrappers | {"images"}
        places[:0] = [child for child in children if plain(child.name) in inner]
    return None


def _label_list(folder: Path) -> Path | None:
    """ImageCLEF's list for a domain. Its folders are flat, or named after the classes of other sets."""
    name, parent = folder.name, folder.parent
    places = [parent / each for each in (f"list/{name}List.txt", f"{name}List.txt", f"image_list/{name}.txt")]
    return next((place for place in places if place.is_file()), None)


def _named(entries: list[Entry], benchmark: Benchmark, place: Path) -> list[Entry]:
    """Give numbered classes their names, and refuse classes that are not the benchmark's."""
    known = {str(number): name for number, name in enumerate(benchmark.class_names)}
    known |= {name: name for name in benchmark.class_names}
    if not any(entry.label for entry in entries):
        # A list without labels may still lead into class folders.
        return [Entry(entry.name, known.get(entry.name.partition("/")[0].lower())) for entry in entries]
    labels = {entry.label or "" for entry in entries}
    if len(labels) == benchmark.official_classes and not any(label.isdigit() for label in labels):
        # Repacks have their own spellings, such as `aeroplane` for ImageCLEF's `airplane`.
        return [
            Entry(entry.name, entry.label and known.get(entry.label.lower(), entry.label))
            for entry in entries
        ]
    for entry in entries:
        if entry.label is not None and entry.label.lower() not in known:
            raise InputError(
                f"{place} has a class {entry.label!r}; {benchmark.name}'s are numbered from 0 or named "
                + ", ".join(benchmark.class_names)
            )
    return [Entry(entry.name, entry.label and known[entry.label.lower()]) for entry in entries]


def benchmark_reader(benchmark: Benchmark, domain: Domain, root: Path | None) -> ImageFiles:
    folder = root and _domain_folder(benchmark, domain, root)
    if not folder:
        place = f"under {root}" if root else "because neither --data-root nor UDA_DATA_ROOT is set"
        raise InputError(
            f"{benchmark.name}'s {domain.name} domain was not found {place}; its makers publish it at "
            f"{benchmark.home}; unpack it into {(root or Path('DATA_ROOT')) / benchmark.name}"
        )
    listing = _label_list(folder) if benchmark.name == "imageclef" else None
    entries = list_entries(listing, ImageFinder(folder)) if listing else [*folder_reader(folder).entries()]
    if benchmark.class_names:
        entries = _named(entries, benchmark, listing or folder)
    return ImageFiles(domain.name, folder, entries)
