"""What the Ray cluster has, what it can grow to, and work that needs one of its GPUs before training."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import ray
import yaml
from numpy.typing import NDArray

from sweeps.execution.resources import Machines, has_gpus
from sweeps.execution.shipping import DriverCache
from sweeps.execution.startup import PRIVATE
from uda_core.inputs.base import Extractor, Input
from uda_core.training.cost import Cost, measure_costs
from uda_core.training.device import best_device, local_extractor
from uda_core.training.process import configure_process
from uda_core.training.run import RunSpec

log = logging.getLogger(__name__)


def _machines(resources: Mapping[str, float], count: int = 1) -> Machines:
    return Machines(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)), count)


def present_machines() -> list[Machines]:
    return [_machines(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def _launcher_machines() -> list[Machines]:
    """All that `ray up`'s autoscaler may start. Ray has no call for it, but leaves its config on the head."""
    path = Path("~/ray_bootstrap_config.yaml").expanduser()
    if PRIVATE in ray.cluster_resources() or not path.exists():
        return []
    config = yaml.safe_load(path.read_bytes())
    return [
        _machines(
            kind["resources"],
            min(kind["max_workers"], config["max_workers"]) + (1 if name == config["head_node_type"] else 0),
        )
        for name, kind in config["available_node_types"].items()
    ]


def possible_machines() -> list[Machines]:
    return _launcher_machines() or present_machines()


def may_grow_unforeseen() -> bool:
    """A cluster that we joined may have an autoscaler, such as KubeRay's, whose limits we cannot read."""
    return PRIVATE not in ray.cluster_resources() and not _launcher_machines()


def announce_wait_for_gpu() -> None:
    if not has_gpus(present_machines()):
        log.info("Waiting for the autoscaler to start a GPU node")


# The worker ends afterwards, which frees the GPU's memory.
@ray.remote(num_cpus=1, num_gpus=1, max_calls=1)
def _costs_on_a_gpu(specs: Sequence[RunSpec], driver_cache: DriverCache) -> list[Cost]:
    configure_process(threads=1)
    driver_cache.fetch(name for spec in specs for name in spec.task.files)
    return measure_costs(specs, best_device())


def costs_on_a_gpu(specs: Sequence[RunSpec]) -> list[Cost]:
    announce_wait_for_gpu()
    return ray.get(_costs_on_a_gpu.remote(specs, DriverCache.here()))


@ray.remote(num_cpus=1, num_gpus=1)
class _GpuExtractor:
    def __init__(self, kind: Input, weights: str | None, driver_cache: DriverCache) -> None:
        driver_cache.fetch([weights] if weights else [])
        self._extract = local_extractor(kind, weights)

    def extract(self, batch: NDArray[Any]) -> NDArray[Any]:
        # What Ray delivers is read-only, and PyTorch wants to be able to write.
        return self._extract(batch.copy())


def extractor_on_a_gpu(kind: Input, weights: str | None) -> Extractor:
    """The driver decodes images and a worker runs the backbone. Dropping this frees its GPU."""
    announce_wait_for_gpu()
    restarting = _GpuExtractor.options(max_restarts=3, max_task_retries=3)  # type: ignore[attr-defined]
    actor = restarting.remote(kind, weights, DriverCache.here())
    return lambda batch: ray.get(actor.extract.remote(batch))
