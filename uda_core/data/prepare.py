"""Filling the cache for a task: decoded pixels, a frozen backbone's features, or standardised rows."""

import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save_file
from torch import Tensor, nn

from uda_core.data.augment import to_inputs
from uda_core.data.cache import Rows, cache_file, cached, write_rows
from uda_core.data.dataset import Task
from uda_core.data.decoding import BATCH, UnreadableImages, decoded_batches
from uda_core.data.geometry import ANCHORS, NARROW_COLUMNS, Geometry
from uda_core.data.index import Index
from uda_core.data.prepared import PreparedTask
from uda_core.data.progress import tracked
from uda_core.data.sources import ImageSource
from uda_core.data.splits import validation_mask
from uda_core.data.tables.source import TableSource
from uda_core.errors import MOST_NAMES_LISTED, InputError, one_line
from uda_core.files import digest
from uda_core.models.backbones import build_backbone, pixel_format, timm_network
from uda_core.models.spec import TABLE, BackboneSpec, ColumnFormat, PixelFormat
from uda_core.seeding import seed_torch
from uda_core.training.machine import best_device, speed_up_process

log = logging.getLogger(__name__)
# The disk is checked before the backbone is built, so for 4,096 features, which few backbones exceed.
_FEATURE_BYTES = 2 * 4096


Extractor = Callable[[NDArray[np.uint8]], NDArray[Any]]
MakeExtractor = Callable[[BackboneSpec, str | None], Extractor]
"""Given a frozen backbone and its weights' name in the cache."""


def local_extractor(spec: BackboneSpec, _weights: str | None) -> Extractor:
    device, pixels = best_device(), pixel_format(spec)
    speed_up_process()
    network = frozen_network(spec).to(device)
    return lambda batch: (
        frozen_features(network, to_inputs(torch.from_numpy(batch).to(device), pixels)).cpu().numpy()
    )


def prepare_tasks(
    tasks: Iterable[tuple[Task, BackboneSpec]], extractor: MakeExtractor = local_extractor
) -> list[PreparedTask]:
    """Do whatever the cache still lacks. The first use of a backbone downloads its weights."""
    unreadable: dict[str, list[str]] = {}

    def rows(index: Index, task: Task, backbone: BackboneSpec) -> str:
        if task.columns:
            return _prepare_table(index, task.columns)
        # Going on to the other domains lets one message name all that must be mended.
        if index.content_fingerprint not in unreadable:
            try:
                return (
                    _prepare_features(index, backbone, extractor)
                    if backbone.frozen
                    else _prepare_pixels(index, backbone)
                )
            except UnreadableImages as error:
                unreadable[index.content_fingerprint] = list(error.names)
        return ""

    prepared = [
        PreparedTask(
            name=task.name,
            classes=len(task.source.classes),
            backbone=backbone,
            source_labels=_prepare_labels(task.source),
            weights=_prepare_weights(backbone),
            pixels=None if backbone.frozen else pixel_format(backbone),
            source=rows(task.source, task, backbone),
            target=rows(task.target, task, backbone),
            target_test=rows(task.target_test, task, backbone) if task.target_test else None,
            geometry="",
        )
        for task, backbone in tasks
    ]
    if names := [name for group in unreadable.values() for name in group]:
        for name in names if len(names) > MOST_NAMES_LISTED else ():
            log.warning(f"cannot read {name}")
        raise UnreadableImages(names)
    return [task.model_copy(update={"geometry": prepare_geometry(task, extractor)}) for task in prepared]


def prepare_geometry(task: PreparedTask, extractor: MakeExtractor = local_extractor) -> str:
    def anchors(name: str) -> NDArray[Any]:
        if task.backbone.mode == "finetune":
            name = _prepare_anchor_features(name, task, extractor)
        rows = Rows(cache_file(name))
        return rows.take(range(len(rows))[:ANCHORS])

    def write(path: Path) -> None:
        source, target = anchors(task.source), anchors(task.target)
        labels = Rows(cache_file(task.source_labels)).take(range(len(source)))[:, 0]
        geometry = Geometry.fit(source, labels, target)
        narrow = task.backbone == TABLE and source.shape[1] <= NARROW_COLUMNS
        (geometry.with_voters(source, target) if narrow else geometry).write(path)

    mark = digest(task.source, task.source_labels, task.target, task.backbone.model_dump())
    return cached(f"geometry/{mark}.safetensors", write)


def _prepare_anchor_features(pixels: str, task: PreparedTask, extractor: MakeExtractor) -> str:
    """What a backbone that is to be fine-tuned sees in the first images, before it is."""

    def write(path: Path) -> None:
        images, extract = Rows(cache_file(pixels)), extractor(task.backbone, task.weights)
        anchors = range(len(images))[:ANCHORS]
        log.info(f"Extracting {task.backbone.name} features of {images.title}, for the score")
        batches = (
            images.take(anchors[start : start + BATCH])
            for start in tracked(images.title, len(anchors), BATCH)
        )
        write_rows(path, (row for batch in batches for row in extract(batch)), images.title)

    return cached(f"features/{digest(pixels, task.backbone.model_dump())}.arrow", write)


def source_split(source: Index) -> tuple[list[int], list[bool]]:
    """Each row's class number, and whether it is in the validation split."""
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(source.classes)}
    labels = [numbers[label] for label in source.labels]
    return labels, validation_mask(source.ids, labels)


def frozen_network(spec: BackboneSpec) -> nn.Module:
    """The network that turns images into a frozen backbone's features."""
    weights = _prepare_weights(spec)
    seed_torch(torch.device("cpu"), "frozen backbone")
    return build_backbone(spec, cache_file(weights) if weights else None).network.eval()


@torch.inference_mode()
def frozen_features(network: nn.Module, inputs: Tensor) -> Tensor:
    """Computed in fp32, so that they are the same on any device, and rounded to what the cache stores."""
    features: Tensor = network(inputs)
    return features.half()


def _prepare_labels(source: Index) -> str:
    def write(path: Path) -> None:
        labels, in_validation = source_split(source)
        if all(in_validation) or not any(in_validation):
            raise InputError(
                f"the source {source.source.title} needs a class with two different {source.source.noun}"
            )
        write_rows(path, np.array([labels, in_validation]).T)

    return cached(f"labels/{source.fingerprint}.arrow", write)


def _prepare_weights(backbone: BackboneSpec) -> str | None:
    def write(path: Path) -> None:
        log.info("Downloading the weights of %s from huggingface.co, unless timm has them", backbone.name)
        try:
            network = timm_network(backbone, download=True)
        except Exception as error:  # The hub's client raises many unrelated kinds.
            raise InputError(
                f"the weights of {backbone.name} could not be loaded: {one_line(error)}"
            ) from error
        save_file({name: value.contiguous().clone() for name, value in network.state_dict().items()}, path)

    if not backbone.pretrained or not backbone.is_timm:
        return None
    # A name that no file of the user's has, since `data --clear` goes by names.
    mark = digest(backbone.name, backbone.image_size)
    return cached(f"weights/{backbone.name}-uda-{mark}.safetensors", write)


def _prepare_table(index: Index, columns: ColumnFormat) -> str:
    table, positions = index.source, index.positions
    assert isinstance(table, TableSource)
    batches = (table.values[positions[start : start + BATCH]] for start in range(0, len(index), BATCH))
    name = f"tables/{digest(index.content_fingerprint, columns.mean, columns.scale)}.arrow"
    return _cached_rows(name, index, 4 * columns.width, map(columns.standardised, batches))


def _prepare_pixels(index: Index, backbone: BackboneSpec) -> str:
    pixels = pixel_format(backbone)
    name = f"pixels/{digest(index.content_fingerprint, pixels.channels, pixels.stored_size)}.arrow"
    row_bytes = pixels.channels * pixels.stored_size**2
    return _cached_rows(name, index, row_bytes, _decoded(index, pixels, "Decoding"))


def _prepare_features(index: Index, spec: BackboneSpec, extractor: MakeExtractor) -> str:
    def extract() -> Iterator[NDArray[Any]]:
        batches = _decoded(index, pixel_format(spec), f"Extracting {spec.name} features of")
        yield from map(extractor(spec, _prepare_weights(spec)), batches)

    name = f"features/{digest(index.content_fingerprint, spec.model_dump())}.arrow"
    return _cached_rows(name, index, _FEATURE_BYTES, extract())


def _decoded(index: Index, pixels: PixelFormat, activity: str) -> Iterator[NDArray[np.uint8]]:
    assert isinstance(index.source, ImageSource)
    yield from decoded_batches(index.source, index.positions, pixels, activity)


def _cached_rows(name: str, index: Index, row_bytes: int, batches: Iterable[NDArray[Any]]) -> str:
    rows = (row for batch in batches for row in batch)
    return cached(name, lambda path: write_rows(path, rows, index.source.title), size=len(index) * row_bytes)
