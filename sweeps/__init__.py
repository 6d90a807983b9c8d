"""Sweeps: many runs, planned, searched, executed on Ray Tune, recorded and reported."""

from typing import TYPE_CHECKING

from uda_core.lazy import lazy_names

if TYPE_CHECKING:
    from sweeps.adapter import Adapter as Adapter
    from sweeps.api import open_sweep as open_sweep
    from sweeps.api import run_sweep as run_sweep
    from sweeps.execution.startup import isolate_ray as isolate_ray
    from sweeps.execution.startup import local_ray as local_ray
    from sweeps.execution.trainable import UdaTrainable as UdaTrainable
    from sweeps.spaces.planning import prepare_run as prepare_run
    from uda_core.errors import InputError as InputError
    from uda_core.export.model import Model as Model

__getattr__, __all__ = lazy_names(__file__)
