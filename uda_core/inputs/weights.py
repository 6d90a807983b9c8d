"""A backbone's weights in the cache, where every run and node finds them."""

import logging
import re
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from uda_core.cache import cache_name, cached
from uda_core.errors import one_line
from uda_core.models.own import own_weights
from uda_core.models.spec import BackboneSpec

log = logging.getLogger(__name__)
_VERSION = 1


def _name(backbone: BackboneSpec) -> str:
    # `data --clear` goes by names, so this one must not look like a file of the user's.
    pattern = "weights/" + re.sub(r"[^\w.-]", "_", Path(backbone.name).name) + "-uda-{}.safetensors"
    return cache_name(pattern, backbone.model_dump(exclude={"frozen"}), version=_VERSION)


def cache_download(backbone: BackboneSpec, download: Callable[[], Mapping[str, Tensor]]) -> str:
    def write(path: Path) -> None:
        log.info("Loading the weights of %s, from huggingface.co unless this machine has them", backbone.name)
        try:
            with torch.random.fork_rng(devices=[]):
                state = download()
        except Exception as error:  # The hub's client raises many unrelated kinds.
            message = f"the weights of {backbone.name} could not be loaded: {one_line(error)}"
            raise ConnectionError(message) from error
        save_file({name: value.contiguous().clone() for name, value in state.items()}, path)

    return cached(_name(backbone), write)


def cache_own(backbone: BackboneSpec, columns: int | None) -> str | None:
    """None for a network that starts from nothing, as each seed then draws its own weights."""
    if backbone.is_from_scratch:
        return None
    return cached(
        _name(backbone), lambda path: path.write_bytes(own_weights(backbone, columns, backbone.pretrained))
    )
