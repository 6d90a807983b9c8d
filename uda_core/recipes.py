"""A method's settings under a recipe, for a dataset and a backbone mode."""

from collections.abc import Mapping
from functools import cache
from inspect import get_annotations
from pathlib import Path
from typing import Any, Literal

import yaml

from uda_core.addons.registry import run_settings_class, switched_on
from uda_core.errors import InputError, unknown
from uda_core.inputs.spec import Mode
from uda_core.methods.registry import NamedMethod
from uda_core.own_code import PREFIX
from uda_core.settings import Settings

Recipe = Literal["paper", "tuned"]


@cache
def _rules() -> list[dict[str, dict[str, Any]]]:
    return list(yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8")))


def resolve_settings(
    method: NamedMethod, *, recipe: Recipe, dataset: str, mode: Mode, overrides: Mapping[str, object]
) -> Settings:
    settings_class = run_settings_class(method.load())
    for name in overrides:
        if name not in settings_class.model_fields:
            raise unknown(f"{method.name} setting", name, settings_class.model_fields)
    facts = {"method": method.shipped_ancestor(), "recipe": recipe, "dataset": dataset, "mode": mode}
    values: dict[str, object] = {}
    for rule in _rules():
        if all(facts[fact] in accepted for fact, accepted in rule["when"].items()):
            values |= {name: rule["set"][name] for name in rule["set"] if name in settings_class.model_fields}
    # What a user's own class declares is meant.
    own = (each for each in settings_class.__mro__ if each.__module__.startswith(PREFIX))
    for name in (name for each in own for name in get_annotations(each)):
        values.pop(name, None)
    settings = settings_class.parse(values | dict(overrides))
    for addon in switched_on(dict(settings)):
        addon.check_mode(mode)
    if settings.trained_blocks and mode == "frozen":
        raise InputError("trained_blocks trains part of a backbone, so it needs --fine-tune")
    if settings.column_scaling != "none" and mode not in ("frozen", "table"):
        raise InputError(
            "column_scaling scales a table or a frozen backbone's features, so it needs --frozen"
        )
    return settings
