"""The other files that a user's file imports. They travel inside its text, as comments after its last line.

So whatever hashes, stores or ships that text takes them along, and two versions can run in one process.
"""

import ast
import builtins
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

_HEADING, _MARGIN = "\n# ---- uda-sweep's copy of the imported file ", "#|"
_OURS = ("uda_core", "sweeps")


def with_imports(path: Path, read: Callable[[Path], str]) -> str:
    """The file's text, followed by that of each file of the user's that it imports, at any depth."""
    source = read(path)
    if _HEADING in source:
        return source
    listed = map(Path, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    roots = [each.resolve() for each in (path.parent, Path(), *listed)]
    found: dict[str, str] = {}
    waiting = list(_imported(source, package=""))
    while waiting:
        file = _locate(waiting.pop(), roots)
        if file and file[1] not in found:
            root, name = file
            found[name] = read(root / name)
            waiting += _imported(found[name], ".".join(Path(name).parent.parts))
    copies = (_HEADING + name + re.sub("(?m)^", _MARGIN, f"\n{found[name]}")[2:] for name in sorted(found))
    return source + "".join(copies)


def split_imports(text: str) -> tuple[str, dict[str, str]]:
    """The file's own text, and that of its imports by their paths."""
    source, *copies = text.split(_HEADING)
    parts = (copy.replace(f"\n{_MARGIN}", "\n").partition("\n") for copy in copies)
    return source, {name: copy for name, _, copy in parts}


def _imported(source: str, package: str) -> Iterator[str]:
    """Every name in its imports that could be a module, with the packages above each."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # Running it will name the line.
        return
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            above = (
                _absolute(node.module or "", node.level, package) if isinstance(node, ast.ImportFrom) else ""
            )
            for parts in (f"{above}.{each.name}".strip(".").split(".") for each in node.names):
                yield from (".".join(parts[: count + 1]) for count in range(len(parts)))


def _absolute(name: str, level: int, package: str) -> str:
    """A relative import may lead up as far as the user's folder."""
    return resolve_name("." * level + name, f"_.{package}".rstrip("."))[2:] if level else name


def _locate(module: str, roots: Sequence[Path]) -> tuple[Path, str] | None:
    """The folder and the path within it. Whatever is installed wins over a file of the same name."""
    top, stem = module.partition(".")[0], module.replace(".", "/")
    elsewhere = [each for each in sys.path if Path(each).resolve() not in roots]
    installed = PathFinder.find_spec(top, elsewhere)
    if top in (*_OURS, *sys.stdlib_module_names) or (installed and installed.origin):
        return None
    places = ((root, name) for root in roots for name in (f"{stem}/__init__.py", f"{stem}.py"))
    return next(((root, name) for root, name in places if (root / name).is_file()), None)


class Importer:
    """Stands in for `__import__` in a user's files, and serves their imports from the copies."""

    def __init__(
        self, files: Mapping[str, str], run: Callable[[ModuleType, str, str], None], prefix: str
    ) -> None:
        """`run` takes a module, its path and its text. `prefix` keeps the modules apart in `sys.modules`."""
        self._run, self._prefix, self._files = run, prefix, files
        self._paths = {
            name.removesuffix(".py").removesuffix("/__init__").replace("/", "."): name for name in files
        }
        self._known = {name.rsplit(".", cut)[0] for name in self._paths for cut in range(name.count(".") + 1)}
        self._loaded: dict[str, ModuleType] = {}

    def new_module(self, name: str, package: str = "") -> ModuleType:
        def importing(
            wanted: str, _: Any = None, __: Any = None, items: Sequence[str] = (), level: int = 0
        ) -> Any:
            wanted = _absolute(wanted, level, package)
            if wanted and wanted not in self._known:
                return builtins.__import__(wanted, fromlist=items)
            for item in {f"{wanted}.{each}".lstrip(".") for each in items or ()} & self._known:
                self._load(item)
            module = self._load(wanted)
            return module if items else self._load(wanted.partition(".")[0])

        module = ModuleType(f"{self._prefix}.{name}".rstrip("."))
        vars(module)["__builtins__"] = (
            vars(builtins) | {"__import__": importing} if self._files else vars(builtins)
        )
        sys.modules[module.__name__] = module
        return module

    def _load(self, name: str) -> ModuleType:
        above, _, last = name.rpartition(".")
        parent = self._load(above) if name else None
        if name not in self._loaded:
            path = self._paths.get(name)
            is_package = not path or path.endswith("__init__.py")
            self._loaded[name] = module = self.new_module(name, name if is_package else above)
            if parent:
                setattr(parent, last, module)
            if path:
                self._run(module, path, self._files[path])
        return self._loaded[name]
