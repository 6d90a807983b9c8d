"""Methods by name."""

from typing import Any

from uda_core.errors import unknown
from uda_core.methods.base import Method
from uda_core.methods.cdan import CDAN
from uda_core.methods.dada import DADA
from uda_core.methods.dan import DAN
from uda_core.methods.dann import DANN
from uda_core.methods.emixnet import EMixNet
from uda_core.methods.mdd import MDD
from uda_core.methods.source_only import SourceOnly
from uda_core.methods.symnets import SymNets

METHODS: dict[str, type[Method[Any]]] = {
    "source_only": SourceOnly,
    "dan": DAN,
    "dann": DANN,
    "cdan": CDAN,
    "symnets": SymNets,
    "mdd": MDD,
    "emixnet": EMixNet,
    "dada": DADA,
}


def find_method(name: str) -> type[Method[Any]]:
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]
