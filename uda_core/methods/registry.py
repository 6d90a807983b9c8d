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
from uda_core.methods.own import OwnMethod
from uda_core.methods.rtn import RTN
from uda_core.methods.source_only import SourceOnly
from uda_core.methods.swd import SWD
from uda_core.methods.symnets import SymNets
from uda_core.methods.tsa import TSA
from uda_core.own_code import is_file_name
from uda_core.settings import Strict

_SHIPPED: tuple[type[Method[Any]], ...] = (
    *(SourceOnly, DAN, DANN, CDAN, SymNets, MDD, JAN, RTN, MADA, ADDA),
    *(MCD, SWD, MinEnt, BNM, AFN, GVB, TSA, MCC, EMixNet, DADA),
)
METHODS = {method.__module__.rpartition(".")[2]: method for method in _SHIPPED}
"""Like a user's method, each is named after its file."""


class NamedMethod(Strict):
    """A method in a form that can travel to a worker."""

    name: str
    own: OwnMethod | None = None

    def load(self) -> type[Method[Any]]:
        return self.own.load() if self.own else METHODS[self.name]

    def shipped_ancestor(self) -> str | None:
        """The name of the shipped method that this one is, or derives from."""
        names: dict[type, str] = {each: name for name, each in METHODS.items()}
        return next((names[each] for each in self.load().__mro__ if each in names), None)


def find_method(written: str) -> NamedMethod:
    """The method that a user named, by its name or its file."""
    if not is_file_name(written):
        if written not in METHODS:
            raise unknown("method", written, METHODS)
        return NamedMethod(name=written)
    own = OwnMethod.read(Path(written).expanduser())
    if own.name in METHODS:
        raise InputError(f"a shipped method is called {own.name}, so give {written} another name")
    return NamedMethod(name=own.name, own=own)
