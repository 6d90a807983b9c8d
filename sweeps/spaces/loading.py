"""Finding a space and reading its YAML."""

from pathlib import Path
from typing import Any

import yaml

from sweeps.spaces.schema import Space
from uda_core.errors import InputError, unknown

# Beside the packages, in a checkout and in an installed wheel alike.
SHIPPED = Path(__file__).parents[2] / "search_spaces"
MOST_BYTES = 256 * 1024


class _TextLoader(yaml.BaseLoader):
    """Every scalar stays text, so `1e-3` can be a number and `no` a name. A repeated key is an error."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def shipped_spaces() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}


def find_space(name: str) -> Path:
    path = Path(name).expanduser()
    if name in shipped_spaces():
        return shipped_spaces()[name]
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"there is no file {name}")
    raise unknown("space", name, shipped_spaces())


def load_space(path: Path) -> Space:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than a space may be ({MOST_BYTES // 1024} KiB)")
    try:
        # Text that is pasted from a web page has non-breaking spaces, which YAML takes for letters.
        written = yaml.load(path.read_bytes().replace("\xa0".encode(), b" "), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a space") from None
    if not isinstance(written, dict):
        raise InputError(f"{path} should hold keys such as `method:` and `search:`")
    try:
        # A key with nothing after it, often one whose lines were commented out, says nothing.
        space = Space.parse({key: value for key, value in written.items() if value != ""})
        return space.in_folder(path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
