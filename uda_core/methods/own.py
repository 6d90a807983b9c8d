"""A user's method: one Python file. It travels as text, so that workers need no copy of the file."""

import inspect
import linecache
import sys
import traceback
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

from uda_core.errors import InputError, one_line
from uda_core.files import digest, read_text
from uda_core.settings import Settings, Strict, Value

if TYPE_CHECKING:
    from uda_core.methods.base import Method

MOST_BYTES = 1 << 20


class OwnMethod(Strict):
    path: str
    source: str

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is larger than a method's file may be ({MOST_BYTES >> 20} MiB)")
        return cls(path=str(path), source=read_text(path))

    @property
    def name(self) -> str:
        return Path(self.path).stem

    @property
    def fingerprint(self) -> str:
        return digest(self.source)

    def load(self) -> "type[Method[Any]]":
        """Runs the file, once a process."""
        return _method_in(self)


def is_file_name(method: str) -> bool:
    return method.lower().endswith(".py")


def method_name(written: str) -> str:
    """`mine` for `methods/mine.py`, and a shipped method's name as it is."""
    return Path(written).stem if is_file_name(written) else written


@cache
def _method_in(own: OwnMethod) -> "type[Method[Any]]":
    # Late, because a record opens without PyTorch.
    from uda_core.methods.base import Method

    module = _run(own)
    defined = {
        each
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, Method) and each.__module__ == module.__name__
    }
    # A file may define a base class too. The method is the one that nothing else there derives from.
    found = [each for each in defined if not any(each in other.__mro__[1:] for other in defined)]
    if len(found) != 1:
        names = ", ".join(sorted(each.__name__ for each in found)) or "none"
        raise InputError(f"{own.path} should define one subclass of Method, and defines {names}")
    (method,) = found
    if inspect.isabstract(method):
        raise InputError(f"{own.path}: {method.__name__} has no `objective`")
    if not (isinstance(method.settings_class, type) and issubclass(method.settings_class, Settings)):
        raise InputError(f"{own.path}: {method.__name__}.settings_class should be a subclass of Settings")
    _check_settings(method.settings_class, own.path)
    return method


def _check_settings(settings: type[Settings], path: str) -> None:
    for name, field in settings.model_fields.items():
        if field.is_required():
            raise InputError(f"{path}: the setting {name} needs a default")
        if not isinstance(field.default, Value):
            raise InputError(f"{path}: the setting {name} should be a number, a string or a bool")


def _run(own: OwnMethod) -> ModuleType:
    module = sys.modules[f"uda_own_{own.name}"] = ModuleType(f"uda_own_{own.name}")
    module.__file__ = own.path
    # Tracebacks and the settings' descriptions are read from here, where there may be no such file.
    linecache.cache[own.path] = (len(own.source), None, own.source.splitlines(keepends=True), own.path)
    try:
        exec(compile(own.source, own.path, "exec"), vars(module))
    except SyntaxError as error:
        raise InputError(f"{own.path}, line {error.lineno}: {error.msg}") from None
    except (Exception, SystemExit) as error:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == own.path]
        place = f"{own.path}, line {frames[-1].lineno}" if frames else own.path
        raise InputError(f"{place}: {type(error).__name__}: {one_line(error)}") from None
    return module
