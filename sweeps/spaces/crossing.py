"""`grid:` in a space: every combination of the listed values, as arms."""

import math
from itertools import product
from pathlib import Path
from typing import Any

from uda_core.own_code import is_file_name

MOST_ARMS = 1000
_ARM_KEYS = ("method", "backbone", "frozen")
Written = dict[str, Any]


def crossed_arms(grid: object, arms: object) -> list[Written]:
    """Any listed `arms` are the first factor. Raises ValueError, as a validator must."""
    if not isinstance(grid, dict) or not isinstance(arms, list | tuple):
        raise ValueError("grid: write it as {gamma: [2, 4], proxy: [true, false]}")
    for name, values in grid.items():
        if not (isinstance(values, list) and values) or any(isinstance(each, list | dict) for each in values):
            raise ValueError(f"grid.{name}: list its values in brackets, such as [2, 4]")
        if len({*map(_level, values)}) < len(values):
            raise ValueError(f"grid.{name}: two values have the same name")
    if (count := math.prod(map(len, grid.values())) * max(1, len(arms))) > MOST_ARMS:
        raise ValueError(f"grid: {count:,} arms are more than a space may have ({MOST_ARMS:,})")
    combinations = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    return [_arm(arm, values) for arm in arms or [{}] for values in combinations]


def _level(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return Path(text).stem if is_file_name(text) else text


def _arm(arm: Any, values: Written) -> Written:
    if not isinstance(arm, dict) or (arm and "name" not in arm) or not isinstance(arm.get("set", {}), dict):
        raise ValueError("arms: each should be a mapping with a `name`, and any `set` a mapping too")
    if "latex" in arm:
        raise ValueError("grid: an arm that is crossed stands for several rows, so it takes no `latex`")
    if clash := values.keys() & {*arm, *arm.get("set", ()), *arm.get("search", ())}:
        raise ValueError(f"grid: {min(clash)} is crossed, so the arm {arm['name']!r} cannot give it")
    levels = {name: _level(value) for name, value in values.items()}
    words = [level if name in ("method", "backbone") else f"{name}={level}" for name, level in levels.items()]
    named = {key: ", ".join([str(arm[key]), *words]) for key in ("name", "against") if key in arm}
    return {
        **arm,
        "name": ", ".join(words),
        **named,
        **{name: value for name, value in values.items() if name in _ARM_KEYS},
        "set": arm.get("set", {}) | {name: value for name, value in values.items() if name not in _ARM_KEYS},
        "factors": ({"arm": arm["name"]} if arm else {}) | levels,
    }
