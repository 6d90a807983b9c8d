"""When two spellings are one name."""

import re
import unicodedata


def composed(name: str) -> str:
    """macOS stores accents decomposed, which would make two names of one."""
    return unicodedata.normalize("NFC", name)


def plain(name: str) -> str:
    """`Real World`, `Real_World` and `RealWorld` are one name."""
    return "".join(filter(str.isalnum, composed(name).lower()))


def class_name(written: str) -> str:
    """A label as a list or a table gives it. `3`, `03` and `3.0` are one class."""
    name = composed(written.strip())
    number = re.fullmatch(r"([+-]?[0-9]{1,18})(?:[.,]0*)?", name)
    return str(int(number[1])) if number else name


def folded(name: str) -> str:
    """As `plain`, but signs count: the classes -1 and 1 differ, as do the columns `a+b` and `a-b`."""
    return re.sub(r"[\s_]+", "", class_name(name).casefold())


def as_number(name: str) -> int | None:
    return int(name) if re.fullmatch(r"-?[0-9]{1,18}", name) else None
