"""A user's method: a Python file, with any others that it imports."""

import inspect
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from uda_core.errors import InputError
from uda_core.files import digest
from uda_core.own_code import is_file_name, read_source, run_source
from uda_core.settings import Settings, Strict, Value

if TYPE_CHECKING:
    from uda_core.methods.base import Method


class OwnMethod(Strict):
    path: str
    source: str

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(path=str(path), source=read_source(path))

    @property
    def name(self) -> str:
        return Path(self.path).stem

    @property
    def fingerprint(self) -> str:
        return digest(self.source)

    def load(self) -> "type[Method[Any]]":
        """Runs the file, once a process."""
        return _method_in(self)


def method_name(written: str) -> str:
    """`mine` for `methods/mine.py`, and a shipped method's name as it is."""
    return Path(written).stem if is_file_name(written) else written


@cache
def _method_in(own: OwnMethod) -> "type[Method[Any]]":
    # Late, because a record opens without PyTorch.
    from uda_core.methods.base import Method

    module = run_source(own.path, own.source)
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
