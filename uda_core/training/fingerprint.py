"""A hash of the code that a run uses, so that a sweep is not resumed under other code unnoticed.

It follows the imports from the training loop and from the run's own method, add-ons and kind of input.
Comments, docstrings and formatting do not count.
"""

import ast
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from uda_core.files import digest
from uda_core.own_imports import split_imports

_ROOT = Path(__file__).parents[2]
_EVERY_RUN = ("uda_core.training.trainer", "uda_core.training.process", "uda_core.inputs.prepare")
# The registries import every method and add-on. The rest cannot change a result.
_IGNORED = (
    *("uda_core.methods.registry", "uda_core.addons.registry"),
    *("uda_core.cache", "uda_core.errors", "uda_core.progress", "uda_core.own_imports"),
)
# What the other modules of `datasets` do shows in the hashes of the rows, which a record compares anyway.
_DATASETS = tuple(
    f"uda_core.datasets.{name}" for name in ("images", "splits", "tables.format", "tables.fences")
)


def code_fingerprint(parts: Iterable[type], own_source: str = "") -> str:
    """`parts` are the classes of the method, add-ons and input. `own_source` is a user's method file."""
    source, copies = split_imports(own_source)
    own = [_read(each) for each in (source, *copies.values())]
    own_code, own_imports = "".join(code for code, _ in own), [name for _, names in own for name in names]
    waiting, found = [*_EVERY_RUN, *(part.__module__ for part in parts), *own_imports], {}
    while waiting:
        module = waiting.pop()
        path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
        if module not in found and _counts(module) and path.is_file():
            found[module], imports = _read(path.read_text(encoding="utf-8"))
            waiting += imports
    return digest(found, own_code)


def _counts(module: str) -> bool:
    if module.startswith("uda_core.datasets."):
        return module in _DATASETS
    return module.startswith("uda_core.") and module not in _IGNORED


@cache
def _read(source: str) -> tuple[str, list[str]]:
    """The code without comments and docstrings, and every name in its imports that could be a module."""
    tree, imports = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports += [node.module, *(f"{node.module}.{each.name}" for each in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [line for line in node.body if not _is_docstring(line)]
    return ast.unparse(tree), imports


def _is_docstring(line: ast.stmt) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)
