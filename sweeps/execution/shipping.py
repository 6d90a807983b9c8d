"""Bringing prepared data and weights from the driver's cache to a worker's, once for each node."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from uda_core.cache import cache_root, cached

PIECE_BYTES = 32 << 20


@ray.remote(num_cpus=0)
def _read_piece(path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(PIECE_BYTES)


@dataclass(frozen=True)
class DriverCache:
    """Where the driver's cache is, so that a worker on any node can copy from it."""

    node: str
    folder: Path

    @classmethod
    def here(cls) -> DriverCache:
        return cls(ray.get_runtime_context().get_node_id(), cache_root())

    def fetch(self, names: Iterable[str]) -> None:
        """Copy the files that this node's cache lacks. Its other workers wait, and then share them."""
        for name in names:
            cached(name, partial(self._copy, name))

    def _copy(self, name: str, destination: Path) -> None:
        read = _read_piece.options(scheduling_strategy=NodeAffinitySchedulingStrategy(self.node, soft=False))
        with destination.open("wb") as file:
            while piece := ray.get(read.remote(self.folder / name, file.tell())):
                file.write(piece)
