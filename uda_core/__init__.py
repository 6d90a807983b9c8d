"""One domain adaptation run: its data, its method, the training loop and the exported model."""

from typing import TYPE_CHECKING

from uda_core.lazy import lazy_names

if TYPE_CHECKING:
    from uda_core.contract.checks import check_method as check_method
    from uda_core.errors import InputError as InputError
    from uda_core.export.model import Model as Model
    from uda_core.methods.base import Method as Method
    from uda_core.methods.step import Batch as Batch
    from uda_core.methods.step import Objective as Objective
    from uda_core.settings import Search as Search
    from uda_core.settings import Settings as Settings

__getattr__, __all__ = lazy_names(__file__)
