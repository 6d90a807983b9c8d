"""Errors that the user can mend, each worded as one line that names the cause."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError

_MOST_NAMES_LISTED = 20


class InputError(Exception):
    """A flag, file or setting is wrong."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    by_lower_case = {option.lower(): option for option in valid}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        return InputError(f"unknown {kind} {name!r}; did you mean {by_lower_case[nearest[0]]!r}?")
    options = list(by_lower_case.values())
    listed = ", ".join(options[:_MOST_NAMES_LISTED]) + (", ..." if options[_MOST_NAMES_LISTED:] else "")
    return InputError(f"unknown {kind} {name!r}; choose from {listed}")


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
