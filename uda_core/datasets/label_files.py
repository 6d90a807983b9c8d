"""A file in which a person labels a few rows: the columns `name` and `label`, often from a spreadsheet."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from uda_core.datasets.names import class_name, folded, without_missing
from uda_core.datasets.tables.files import SHEETS, sheet_text
from uda_core.errors import InputError, one_line, unknown
from uda_core.files import read_text, write_whole
from uda_core.spreadsheets import spreadsheet_text

OTHER = "other"
"""The label of a row that is of none of the classes, unless a class is called so. Its number is -1."""
_COLUMNS = ("name", "label")
_PREDICTED = "confidence"
_MOST_BYTES = 64 << 20


def distinct_names(names: Sequence[str], positions: Iterable[int]) -> list[str]:
    """Rows that share a name, such as a patient's id, are told apart by their number in the file."""
    counts = Counter(names)
    pairs = zip(names, positions, strict=True)
    return [name if counts[name] == 1 else f"{name} (row {position + 1})" for name, position in pairs]


def read_labels(path: Path, names: Sequence[str], classes: Sequence[str]) -> dict[int, int | None]:
    """For each listed row's place in `names`, its class's place in `classes`. None if it was left blank."""
    lines, rows = _lines(path), _Spellings(names)
    known = _Spellings(classes if OTHER in map(_loosely, classes) else [*classes, OTHER])
    # Beside the classes, so that whatever is a class stays one.
    labels = without_missing([*classes, *(label for _, _, label in lines)])[len(classes) :]
    found: dict[int, int | None] = {}
    for (line, name, written), label in zip(lines, labels, strict=True):
        try:
            row = rows.find(name, "row")
            number = known.find(written, "class") if label or written in classes else None
            number = -1 if number == len(classes) else number
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        if number is not None and found.get(row) not in (None, number):
            raise InputError(f"{path}, line {line}: {name!r} is given two different classes")
        found[row] = found.get(row) if number is None else number
    return found


def given_labels(path: Path, names: Sequence[str], classes: Sequence[str]) -> dict[int, int]:
    labels = {row: number for row, number in read_labels(path, names, classes).items() if number is not None}
    if not labels:
        raise InputError(f"{path} has no labels yet; fill in its column `label`")
    return labels


def append_rows(path: Path, names: Iterable[str]) -> None:
    """Add rows to be labelled. What the file already holds stays as it is."""
    text = read_text(path) if path.exists() else ",".join(_COLUMNS)
    _, separator, header = _header(path, text)
    added = io.StringIO()
    csv.writer(added, delimiter=separator, lineterminator="\n").writerows(
        [spreadsheet_text(name) if column == "name" else "" for column in header] for name in names
    )
    whole = f"{text.rstrip()}\n{added.getvalue()}"
    # Without the mark, Excel garbles accents.
    write_whole(path, whole.encode("utf-8" if whole.isascii() else "utf-8-sig"))


def refuse_to_replace_labels(path: Path) -> None:
    try:
        header = _header(path, read_text(path))[2]
    except (InputError, OSError):
        return
    if _PREDICTED not in header:
        raise InputError(f"--out would overwrite the labels in {path}; choose another")


def _header(path: Path, text: str) -> tuple[int, str, list[str]]:
    """Its line's number, the separator, and the columns' names."""
    for number, line in enumerate(text.split("\n", 30)[:30], start=1):
        for separator in ",;\t|":
            cells = [cell.strip(' "\xa0').lower() for cell in line.split(separator)]
            if {*_COLUMNS} <= {*cells}:
                return number, separator, cells
    raise InputError(f"{path} should start with the columns `name` and `label`")


def _lines(path: Path) -> list[tuple[int, str, str]]:
    """The number, name and label of each line that is not blank."""
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is larger than a file of labels may be ({_MOST_BYTES >> 20} MiB)")
    try:
        text = sheet_text(path) if path.suffix.lower() in SHEETS else read_text(path)
    except InputError:
        raise
    except Exception as error:  # The workbook's reader raises its own kinds.
        raise InputError(f"{path} cannot be read: {one_line(error)}") from None
    first, separator, header = _header(path, text)
    if _PREDICTED in header:
        raise InputError(
            f"{path} holds predictions; if you have checked each label, delete its `{_PREDICTED}`"
        )
    lines = io.StringIO(text.rstrip("\x1a")).readlines()[first:]
    reader, found = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), []
    try:
        for row in reader:
            line, cells = first + reader.line_num, dict(zip(header, map(str.strip, row), strict=False))
            name, label = (cells.get(column, "") for column in _COLUMNS)
            if any(map(str.strip, row[len(header) :])):
                raise InputError(f"{path}, line {line}: there are more cells than columns")
            if name or label:
                found.append((line, name, label))
    except csv.Error as error:
        raise InputError(
            f"{path}, after line {found[-1][0] if found else first}: a quote is wrong: {error}"
        ) from None
    return found


class _Spellings:
    """Finds a name as it is written, or else as a person or a spreadsheet may have changed it."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = {spelt(name): at for spelt in (spreadsheet_text, str) for at, name in enumerate(names)}
        self._loose = defaultdict(list)
        for place, name in enumerate(names):
            self._loose[_loosely(name)].append(place)

    def find(self, written: str, noun: str) -> int:
        if written in self._exact:
            return self._exact[written]
        places = self._loose.get(_loosely(written), [])
        if len(places) > 1:
            raise InputError(
                f"{written!r} could be {' or '.join(repr(self._names[at]) for at in places[:2])}"
            )
        if not places:
            raise unknown(noun, written, self._names[:10_000])
        return places[0]


def _loosely(name: str) -> str:
    return folded(class_name(name.removeprefix("'").replace("\\", "/")))
