"""Methods by name."""

from pathlib import Path
from typing import Any

from uda_core.errors import InputError, unknown
from uda_core.methods.adda import ADDA
from uda_core.methods.afn import AFN
from uda_core.methods.base import Method
from uda_core.methods.bnm import BNM
from uda_core.methods.cdan import CDAN
from uda_core.methods.dada import DADA
from uda_core.methods.dan import DAN
from uda_core.methods.dann import DANN
from uda_core.methods.emixnet import EMixNet
from uda_core.methods.gvb import GVB
from uda_core.methods.jan import JAN
from uda_core.methods.mada import MADA
from uda_core.methods.mcc import MCC
from uda_core.methods.mcd import MCD
from uda_core.methods.mdd import MDD
from uda_core.methods.minent import MinEnt
from uda_core.methods.own import OwnMethod, is_file_name
from uda_core.methods.rtn import RTN
from uda_core.methods.source_only import SourceOnly
from uda_core.methods.swd import SWD
from uda_core.methods.symnets import SymNets
from uda_core.methods.tsa import TSA

METHODS: dict[str, type[Method[Any]]] = {
    "source_only": SourceOnly,
    "dan": DAN,
    "dann": DANN,
    "cdan": CDAN,
    "symnets": SymNets,
    "mdd": MDD,
    "jan": JAN,
    "rtn": RTN,
    "mada": MADA,
    "adda": ADDA,
    "mcd": MCD,
    "swd": SWD,
    "minent": MinEnt,
    "bnm": BNM,
    "afn": AFN,
    "gvb": GVB,
    "tsa": TSA,
    "mcc": MCC,
    "emixnet": EMixNet,
    "dada": DADA,
}


def find_method(name: str, own: OwnMethod | None = None) -> type[Method[Any]]:
    """The user's method if there is one, and otherwise the shipped method `name`."""
    if own:
        return own.load()
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]


def read_method(written: str) -> tuple[str, OwnMethod | None]:
    """The arguments of `find_method`, for a name or a file that a user gave."""
    if not is_file_name(written):
        return written, None
    own = OwnMethod.read(Path(written).expanduser())
    if own.name in METHODS:
        raise InputError(f"a shipped method is called {own.name}, so give {written} another name")
    return own.name, own


def shipped_ancestor(method: type[Method[Any]]) -> str | None:
    """The name of the shipped method that this one is, or derives from."""
    names: dict[type, str] = {each: name for name, each in METHODS.items()}
    return next((names[each] for each in method.__mro__ if each in names), None)
