"""Running a user's Python file. It travels as text, so that workers need no copy of the file."""

import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from uda_core.errors import InputError, one_line
from uda_core.files import read_text

MOST_BYTES = 1 << 20


def is_file_name(name: str) -> bool:
    return name.lower().endswith(".py")


def read_source(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than a file of code may be ({MOST_BYTES >> 20} MiB)")
    return read_text(path)


def run_source(path: str, source: str) -> ModuleType:
    name = f"uda_own_{Path(path).stem}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = path
    # Tracebacks and the settings' descriptions are read from here, where there may be no such file.
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    with errors_in(path):
        exec(compile(source, path, "exec"), vars(module))
    return module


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
