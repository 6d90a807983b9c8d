"""Sweeps: many runs, planned, searched, executed on Ray Tune, recorded and reported."""

from typing import TYPE_CHECKING

from uda_core.lazy import lazy_names

if TYPE_CHECKING:
    from sweeps.api import open_sweep as open_sweep
    from sweeps.api import run_sweep as run_sweep
    from sweeps.execution.startup import isolate_ray as isolate_ray
    from sweeps.execution.startup import local_ray as local_ray
    from sweeps.execution.trainable import UdaTrainable as UdaTrainable
    from sweeps.spaces.planning import prepare_run as prepare_run
    from uda_core.errors import InputError as InputError
    from uda_core.export.model import Model as Model

_HOMES = {
    "InputError": "uda_core.errors",
    "Model": "uda_core.export.model",
    "UdaTrainable": "sweeps.execution.trainable",
    "isolate_ray": "sweeps.execution.startup",
    "local_ray": "sweeps.execution.startup",
    "open_sweep": "sweeps.api",
    "prepare_run": "sweeps.spaces.planning",
    "run_sweep": "sweeps.api",
}
# `import *` must not import Ray before `isolate_ray` can be called.
__all__ = [name for name in _HOMES if name != "UdaTrainable"]
__getattr__ = lazy_names(__name__, _HOMES)
