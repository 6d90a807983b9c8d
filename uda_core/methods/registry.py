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
from uda_core.methods.own import OWN_METHODS, OwnMethod, is_file_name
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


def find_method(name: str) -> type[Method[Any]]:
    if name in OWN_METHODS:
        return OWN_METHODS[name].load()
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]


def add_method(written: str) -> str:
    """Make the method that a user named known, reading it if it is a file. Returns its name."""
    if not is_file_name(written):
        find_method(written)
        return written
    own = OwnMethod.read(Path(written).expanduser())
    if own.name in METHODS:
        raise InputError(f"a shipped method is called {own.name}, so give {written} another name")
    own.load()
    OWN_METHODS[own.name] = own
    return own.name


def shipped_ancestor(name: str) -> str | None:
    """The shipped method that this one is, or builds on."""
    names: dict[type, str] = {method: name for name, method in METHODS.items()}
    return next((names[each] for each in find_method(name).__mro__ if each in names), None)
