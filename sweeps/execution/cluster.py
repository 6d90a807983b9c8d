"""What the Ray cluster has, what it can grow to, and work that needs one of its GPUs before training."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import ray
import yaml
from numpy.typing import NDArray
from ray.autoscaler.v2.sdk import get_cluster_status
from ray.exceptions import RpcError

from sweeps.cluster.launcher_file import launcher_file
from sweeps.cluster.launches import FailedLaunches
from sweeps.execution.resources import Machines, has_gpus
from sweeps.execution.shipping import DriverCache
from sweeps.execution.startup import PRIVATE
from sweeps.execution.watchdog import stopped_if_stuck
from uda_core.errors import InputError
from uda_core.inputs.base import Extractor, Input
from uda_core.training.cost import Cost, measure_costs
from uda_core.training.device import granted_gpu, local_extractor
from uda_core.training.process import configure_process
from uda_core.training.run import RunSpec

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LOOKS = 10


def _machines(resources: Mapping[str, float], count: int = 1) -> Machines:
    return Machines(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)), count)


def present_machines() -> list[Machines]:
    return [_machines(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def _launcher_config() -> dict[str, Any] | None:
    """Of `ray up`'s autoscaler in a cloud. Ray has no call for it, but leaves it on the head."""
    path = launcher_file()
    if PRIVATE in ray.cluster_resources() or not path.exists():
        return None
    config: dict[str, Any] = yaml.safe_load(path.read_bytes())
    # A lab's own machines declare no resources, and are all up anyway.
    return None if config["provider"]["type"] == "local" else config


def _launcher_machines() -> list[Machines]:
    """All that the autoscaler may start. Its limit holds for all kinds of worker together."""
    if not (config := _launcher_config()):
        return []
    found, left = [], config["max_workers"]
    gpus_first = sorted(
        config["available_node_types"].items(), key=lambda each: not each[1]["resources"].get("GPU")
    )
    for name, kind in gpus_first:
        count = min(kind["max_workers"], left)
        left -= count
        found.append(_machines(kind["resources"], count + int(name == config["head_node_type"])))
    return found


def possible_machines() -> list[Machines]:
    return _launcher_machines() or present_machines()


def may_grow_unforeseen() -> bool:
    """A cluster that we joined may have an autoscaler, such as KubeRay's, whose limits we cannot read."""
    return PRIVATE not in ray.cluster_resources() and not _launcher_machines()


def remind_of_the_bill() -> None:
    if _launcher_config():
        log.warning("idle workers end by themselves, but the cluster's head is billed until `ray down`")


def failed_launches() -> FailedLaunches | None:
    return FailedLaunches(launcher_file(), _is_a_node_starting) if _launcher_config() else None


def _is_a_node_starting() -> bool:
    try:
        return bool(get_cluster_status(ray.get_runtime_context().gcs_address).pending_nodes)
    except RpcError:  # Not knowing is no reason to end a sweep.
        return True


def _wait_for[Result](work: ray.ObjectRef[Result], launches: FailedLaunches | None) -> Result:
    """Work that needs a GPU, which the autoscaler may first have to start."""
    while not ray.wait([work], timeout=_SECONDS_BETWEEN_LOOKS)[0]:
        if launches:
            launches.report(is_stuck=not has_gpus(present_machines()))
    try:
        return ray.get(work)
    except InputError as error:  # Ray's version of it holds a whole traceback.
        raise getattr(error, "cause", error) from None


def announce_wait_for_gpu() -> None:
    if not has_gpus(present_machines()):
        log.info("Waiting for the autoscaler to start a GPU node")


# The worker ends afterwards, which frees the GPU's memory.
@ray.remote(num_cpus=1, num_gpus=1, max_calls=1)
def _costs_on_a_gpu(specs: Sequence[RunSpec], driver_cache: DriverCache) -> list[Cost]:
    configure_process(threads=1)
    driver_cache.fetch(name for spec in specs for name in spec.task.files)
    with stopped_if_stuck():
        return measure_costs(specs, granted_gpu())


def costs_on_a_gpu(specs: Sequence[RunSpec]) -> list[Cost]:
    announce_wait_for_gpu()
    return _wait_for(_costs_on_a_gpu.remote(specs, DriverCache.here()), failed_launches())


@ray.remote(num_cpus=1, num_gpus=1)
class _GpuExtractor:
    def __init__(self, kind: Input, weights: str | None, driver_cache: DriverCache) -> None:
        driver_cache.fetch([weights] if weights else [])
        granted_gpu()
        self._extract = local_extractor(kind, weights)

    def extract(self, batch: NDArray[Any]) -> NDArray[Any]:
        # What Ray delivers is read-only, and PyTorch wants to be able to write.
        return self._extract(batch.copy())


def extractor_on_a_gpu(kind: Input, weights: str | None) -> Extractor:
    """The driver decodes images and a worker runs the backbone. Dropping this frees its GPU."""
    announce_wait_for_gpu()
    restarting = _GpuExtractor.options(max_restarts=3, max_task_retries=3)  # type: ignore[attr-defined]
    actor = restarting.remote(kind, weights, DriverCache.here())
    launches = failed_launches()
    return lambda batch: _wait_for(actor.extract.remote(batch), launches)
