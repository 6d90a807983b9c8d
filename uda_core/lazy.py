"""Paying less for imports: public names that are imported on first use, and imports without collections."""

import ast
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path


def lazy_names(init_file: str) -> tuple[Callable[[str], object], list[str]]:
    """A package's `__getattr__` and `__all__`, from the imports under its `if TYPE_CHECKING`."""
    (block,) = (each for each in ast.parse(Path(init_file).read_bytes()).body if isinstance(each, ast.If))
    imports = [line for line in block.body if isinstance(line, ast.ImportFrom)]
    homes = {alias.name: str(line.module) for line in imports for alias in line.names}

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {Path(init_file).parent.name!r} has no attribute {name!r}")
        return getattr(import_module(homes[name]), name)

    return find, sorted(homes)


@contextmanager
def quick_imports() -> Iterator[None]:
    """Imports make a million objects and no garbage. Looking for some takes an eighth of their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
