"""When two spellings are one name."""

import re
import string
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

# As R, pandas, SQL and spreadsheets write it. `Na` is sodium.
_MISSING = re.compile(r"<?(?!Na>?$)(?i:n[./]?a\.?|[+-]?nan|nat|null)>?|\\N|#[A-Z/0]+[!?]|#N/A|#NA")
_PUNCTUATION = string.punctuation + "–— "


def composed(name: str) -> str:
    """macOS stores accents decomposed, which would make two names of one."""
    return unicodedata.normalize("NFC", name)


def plain(name: str) -> str:
    """`Real World`, `Real_World` and `RealWorld` are one name."""
    return "".join(filter(str.isalnum, composed(name).lower()))


def words(name: str) -> list[str]:
    """`patientId` and `patient_id` have the same."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def class_name(written: str) -> str:
    """A label as a list or a table gives it. `3`, `03`, `3.0` and `3.000e+00` are one class."""
    name = composed(written.strip())
    if re.fullmatch(r"[+-]?[0-9]{1,18}([.,]0*|\.[0-9]{1,30}[eE][+-][0-9]{1,2})?", name):
        return f"{Decimal(name.replace(',', '.')).normalize() + 0:f}"
    return name


def without_missing(cells: Iterable[str | None]) -> list[str | None]:
    """None for each cell that says "no value": as programs write that, or with a mark among words."""
    cells = list(cells)
    written = {cell for cell in set(cells) if cell and not _MISSING.fullmatch(cell)}
    # One kind of mark, such as `?`. Where there are two, such as `+` and `-`, they are values.
    marks = {cell for cell in written if not cell.strip(_PUNCTUATION)}
    if len(marks) == 1 < len(written):
        written -= marks
    # `none` may be a class among words, but not among numbers.
    words = {cell for cell in written if not re.search(r"\d", cell)}
    if words != written and {word.lower() for word in words} <= {"none", "missing", "nil"}:
        written -= words
    # Python's, unless other words have a capital too: `Mild`, `None` and `Severe` are three classes.
    if (others := written - {"None"}) and not any(word[0].isupper() for word in others):
        written = others
    return [cell if cell in written else None for cell in cells]


def folded(name: str) -> str:
    """As `plain`, but signs count: the classes -1 and 1 differ, as do the columns `a+b` and `a-b`."""
    return re.sub(r"[\s_]+", "", class_name(name).casefold())


def as_number(name: str) -> int | None:
    return int(name) if re.fullmatch(r"-?[0-9]{1,18}", name) else None
