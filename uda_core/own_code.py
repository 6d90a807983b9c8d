"""Running a user's Python file. It travels as text, so that workers need no copy of the file."""

import linecache
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from uda_core.errors import InputError, one_line
from uda_core.files import digest, read_text
from uda_core.own_imports import Importer, split_imports, with_imports

MOST_BYTES = 1 << 20
PREFIX = "uda_own_"
"""Of the names of a user's modules."""


def is_file_name(name: str) -> bool:
    return name.lower().endswith(".py")


def read_source(path: Path) -> str:
    """With the user's other files that it imports."""
    return with_imports(path, _read_file)


def _read_file(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than a file of code may be ({MOST_BYTES >> 20} MiB)")
    return read_text(path)


def run_source(path: str, text: str) -> ModuleType:
    source, imports = split_imports(text)

    def run_import(module: ModuleType, name: str, copy: str) -> None:
        _run(module, str(Path(path).parent / name), copy)

    module = Importer(imports, run_import, f"{PREFIX}{digest(path, text)}").new_module("__main__")
    _run(module, path, source)
    return module


def _run(module: ModuleType, path: str, source: str) -> None:
    module.__file__ = path
    # Tracebacks and the settings' descriptions are read from here, where there may be no such file.
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    with errors_in(path):
        exec(compile(source, path, "exec"), vars(module))


@contextmanager
def errors_in(path: str) -> Iterator[None]:
    """Turn whatever the user's file raises into an InputError that names the line."""
    try:
        yield
    except InputError:
        raise
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
    except (Exception, SystemExit) as error:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == path]
        place = f"{path}, line {frames[-1].lineno}" if frames else path
        raise InputError(f"{place}: {type(error).__name__}: {one_line(error)}") from None
