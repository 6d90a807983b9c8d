"""The add-ons, and how their settings join a method's."""

from collections import ChainMap
from collections.abc import Mapping
from functools import cache
from typing import Any, cast

from pydantic import create_model

from uda_core.addons.averaging import Averaging
from uda_core.addons.base import Addon
from uda_core.addons.clusters import Clusters
from uda_core.addons.names import Names
from uda_core.addons.proxy import Proxy
from uda_core.addons.second_view import SecondView
from uda_core.errors import InputError
from uda_core.methods.base import Method
from uda_core.settings import Settings, Strict

ADDONS: tuple[type[Addon], ...] = (Proxy, Clusters, SecondView, Names, Averaging)
# Names that a user's method might well give to something else.
_RESERVED = (
    *("alpha", "confidence", "warp", "averaging", "cluster_weight", "proxy_weight"),
    *("column_scaling", "class_shares", "class_names_weight", "trained_blocks", "compiled"),
)


@cache
def run_settings_class(method: type[Method[Any]], *, to_train: bool = True) -> type[Settings]:
    """The method's settings and every add-on's, in one class. The method's defaults come first."""
    own = method.settings_class
    addons: list[type[Strict]] = [addon.settings_class for addon in ADDONS]
    shared = ChainMap(Settings.model_fields, *(each.model_fields for each in addons))
    for name, field in own.model_fields.items():
        # A model that only predicts may be older than one of these names.
        if to_train and name in _RESERVED and repr(field) != repr(shared[name]):
            raise InputError(f"{method.__name__}: every method already has a setting {name}, so rename yours")
    bases: tuple[type[Strict], ...] = (own, *addons)
    return cast(type[Settings], create_model(own.__name__, __base__=bases))


def switched_on(settings: Mapping[str, object]) -> list[type[Addon]]:
    return [addon for addon in ADDONS if settings.get(addon.switch)]


def warmup_share(settings: Settings) -> float:
    """The share of a run before all losses are on, the method's and the add-ons'."""
    return max([settings.warmup_share(), *(addon.warmup_share for addon in switched_on(dict(settings)))])
