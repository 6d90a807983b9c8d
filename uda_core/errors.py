"""Errors that the user can mend, each worded as one line that names the cause."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from pydantic import ValidationError

MOST_NAMES_LISTED = 20
_LONGEST_CAUSE = 200


class InputError(Exception):
    """A flag, file or setting is wrong."""


class UnreadableRows(InputError):
    """Its arguments are what the rows are called, such as "images", and the names of the bad ones."""

    def __str__(self) -> str:
        noun, names = self.args
        return f"{len(names):,} of the {noun} cannot be read: {some_of(names)}"


def some_of(names: Sequence[str], most: int = MOST_NAMES_LISTED) -> str:
    return ", ".join(names[:most]) + (", ..." if names[most:] else "")


def one_line(error: BaseException) -> str:
    """A library's complaint, cut to fit in ours."""
    return " ".join(str(error).split())[:_LONGEST_CAUSE]


def unknown(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    by_lower_case = {option.lower(): option for option in valid}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        return InputError(f"unknown {kind} {name!r}; did you mean {by_lower_case[nearest[0]]!r}?")
    return InputError(f"unknown {kind} {name!r}; choose from {some_of(list(by_lower_case.values()))}")


def invalid(error: ValidationError) -> InputError:
    """The first of pydantic's complaints, as one line."""
    first = error.errors()[0]
    if isinstance(cause := first.get("ctx", {}).get("error"), ValueError):
        message = str(cause)
    elif first["type"] == "missing":
        message = "is required"
    else:
        wanted = first["msg"].removeprefix("Input ").replace("a valid dictionary", "a mapping")
        message = f"{wanted.split(' or instance of')[0].split(', unable to')[0]}, not {first['input']!r:.60}"
    place = ".".join(str(part) for part in first["loc"])
    return InputError(f"{place}: {message}" if place else message)


def counted(number: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"
