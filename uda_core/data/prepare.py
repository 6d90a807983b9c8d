"""Filling the cache for a task: decoded pixels, or a frozen backbone's features."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import save_file

from uda_core.data.augment import to_inputs
from uda_core.data.cache import cache_file, cached, write_rows
from uda_core.data.dataset import Task
from uda_core.data.index import Index
from uda_core.data.prepared import PreparedTask
from uda_core.data.splits import validation_mask
from uda_core.errors import InputError
from uda_core.files import digest
from uda_core.models.backbones import build_backbone, pixel_format, timm_network
from uda_core.models.spec import BackboneSpec, PixelFormat
from uda_core.seeding import seed_torch
from uda_core.training.machine import best_device, keep_freed_memory

log = logging.getLogger(__name__)
_BATCH = 32
_SECONDS_BETWEEN_NOTES = 20
_MOST_FILES_NAMED = 20


def prepare_task(task: Task, backbone: BackboneSpec) -> PreparedTask:
    """Do whatever the cache still lacks for `task`. The first use of a backbone downloads its weights."""
    source_labels = _prepare_labels(task.source)
    weights = _prepare_weights(backbone) if backbone.pretrained and backbone.mode != "scratch" else None

    def rows(index: Index) -> str:
        return (
            _prepare_features(index, backbone, weights)
            if backbone.frozen
            else _prepare_pixels(index, backbone)
        )

    return PreparedTask(
        name=task.name,
        classes=len(task.source.classes),
        backbone=backbone,
        weights=weights,
        pixels=None if backbone.frozen else pixel_format(backbone),
        source=rows(task.source),
        source_labels=source_labels,
        target=rows(task.target),
        target_test=rows(task.target_test) if task.target_test else None,
    )


def source_split(source: Index) -> tuple[list[int], list[bool]]:
    """Each row's class number, and whether it is in the validation split."""
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(source.classes)}
    labels = [numbers[label] for label in source.labels]
    return labels, validation_mask(source.ids, labels)


def _prepare_labels(source: Index) -> str:
    def write(path: Path) -> None:
        labels, in_validation = source_split(source)
        if all(in_validation) or not any(in_validation):
            raise InputError(f"the source {source.source.title} needs a class with two different images")
        write_rows(path, np.array([labels, in_validation]).T)

    return cached(f"labels/{source.fingerprint}.arrow", write)


def _prepare_weights(backbone: BackboneSpec) -> str:
    def write(path: Path) -> None:
        log.info("Downloading the weights of %s from huggingface.co, unless timm has them", backbone.name)
        try:
            network = timm_network(backbone, download=True)
        except Exception as error:  # The hub's client raises many unrelated kinds.
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"the weights of {backbone.name} could not be loaded: {cause}") from error
        save_file({name: value.contiguous().clone() for name, value in network.state_dict().items()}, path)

    return cached(f"weights/{backbone.name}-{backbone.image_size}.safetensors", write)


def _prepare_pixels(index: Index, backbone: BackboneSpec) -> str:
    pixels = pixel_format(backbone)
    name = f"pixels/{digest(index.content_fingerprint, pixels.channels, pixels.stored_size)}.arrow"
    rows = (row for batch in _decoded_batches(index, pixels, "Decoding") for row in batch)
    return cached(name, lambda path: write_rows(path, rows))


def _prepare_features(index: Index, spec: BackboneSpec, weights: str | None) -> str:
    def extract() -> Iterator[NDArray[Any]]:
        device, pixels = best_device(), pixel_format(spec)
        keep_freed_memory()
        seed_torch(device, "frozen backbone")
        # Straight to the network: features in fp32 are the same whichever device filled the cache.
        network = build_backbone(spec, cache_file(weights) if weights else None).network.to(device).eval()
        for batch in _decoded_batches(index, pixels, f"Extracting {spec.name} features of"):
            with torch.inference_mode():
                features = network(to_inputs(torch.from_numpy(batch).to(device), pixels))
            yield from features.half().cpu().numpy()

    name = f"features/{digest(index.content_fingerprint, spec.model_dump())}.arrow"
    return cached(name, lambda path: write_rows(path, extract()))


def _decoded_batches(index: Index, pixels: PixelFormat, activity: str) -> Iterator[NDArray[np.uint8]]:
    """(N, side, side, channels) arrays in the index's order. Ends by naming all unreadable images."""
    source, side = index.source, pixels.stored_size
    unreadable: list[str] = []

    def decode(position: int) -> NDArray[np.uint8]:
        try:
            image = source.image(position).convert("L" if pixels.channels == 1 else "RGB")
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
            unreadable.append(source.entries()[position].name)
            return np.zeros((side, side, pixels.channels), np.uint8)
        return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR)).reshape(side, side, -1)

    log.info(f"{activity} {source.title}: {len(index):,} images")
    positions, noted = index.table["position"].to_pylist(), time.monotonic()
    # Here rather than in whichever threads come first, an array source loads its arrays.
    source.content(positions[0])
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for start in range(0, len(positions), _BATCH):
            batch = np.stack(list(pool.map(decode, positions[start : start + _BATCH])))
            if not unreadable:
                yield batch
            if time.monotonic() - noted > _SECONDS_BETWEEN_NOTES:
                log.info(f"  {start + len(batch):,} of {len(index):,}")
                noted = time.monotonic()
    if unreadable:
        names = ", ".join(sorted(unreadable)[:_MOST_FILES_NAMED])
        raise InputError(f"{len(unreadable)} of {source.title}'s images cannot be read: {names}")
