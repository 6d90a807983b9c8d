"""Filling the cache for a task: its rows, its source's labels, and the geometry that judges its runs."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uda_core.cache import cache_file, cache_name, cached
from uda_core.datasets.index import Index
from uda_core.datasets.splits import source_split
from uda_core.datasets.task import Task
from uda_core.errors import MOST_NAMES_LISTED, InputError, UnreadableRows
from uda_core.inputs.base import BATCH, Extractor, Input
from uda_core.inputs.naming import prepare_names
from uda_core.inputs.prepared import PreparedTask
from uda_core.inputs.rows import Rows, write_rows
from uda_core.inputs.scaled import Scaled, scale_domains
from uda_core.progress import tracked
from uda_core.selection.geometry import ANCHORS, GEOMETRY_VERSION, NARROW_COLUMNS, SCALING, Geometry
from uda_core.selection.vectors import flat

log = logging.getLogger(__name__)
_LABELS_VERSION = 1
MakeExtractor = Callable[[Input, str | None], Extractor]
"""Puts an input's frozen network on a device, here or on a cluster, given its weights' name in the cache."""


def prepare_tasks(tasks: Sequence[tuple[Task, Input]], extractor: MakeExtractor) -> list[PreparedTask]:
    """Do whatever the cache still lacks. The first use of a backbone downloads its weights."""
    # First, as it is quick and may refuse a source.
    for task, _ in tasks:
        _prepare_labels(task.source)
    _prepare_all_rows(tasks, extractor)
    return [_prepared(task, kind, extractor) for task, kind in tasks]


def _prepared(task: Task, kind: Input, extractor: MakeExtractor) -> PreparedTask:
    source, target = _rows_name(task.source, kind), _rows_name(task.target, kind)
    return PreparedTask(
        name=task.name,
        classes=len(task.source.classes),
        input=kind,
        weights=kind.download_weights(),
        source=source,
        source_labels=(labels := _prepare_labels(task.source)),
        source_parts=_prepare_parts(task.source) if task.source.parts else None,
        target=target,
        target_test=_rows_name(task.target_test, kind) if task.target_test else None,
        geometry=prepare_geometry(kind, source, labels, target, extractor),
        named_target=prepare_names(kind, task.source.classes, source, labels, target),
    )


def _prepare_labels(source: Index) -> str:
    def write(path: Path) -> None:
        labels, in_validation = source_split(source)
        if all(in_validation) or not any(in_validation):
            raise InputError(
                f"the source {source.reader.title} needs a class with two different {source.reader.noun}"
            )
        write_rows(path, np.array([labels, in_validation]).T)

    return cached(cache_name("labels/{}.arrow", source.fingerprint, version=_LABELS_VERSION), write)


def _prepare_parts(source: Index) -> str:
    ends = np.cumsum([len(part) for part in source.parts.values()])
    parts = np.searchsorted(ends, source.positions, side="right")[:, None]
    name = cache_name("labels/{}.arrow", "parts", parts.tolist(), version=_LABELS_VERSION)
    return cached(name, lambda path: write_rows(path, parts))


def _prepare_all_rows(tasks: Iterable[tuple[Task, Input]], extractor: MakeExtractor) -> None:
    """Goes on after a domain with unreadable rows, so that one error can name all that must be mended."""
    indexes = [(index, kind) for task, kind in tasks for index in task.indexes]
    parts = ((part, kind) for index, kind in indexes for part in index.parts.values() or [index])
    domains = {_rows_name(index, kind): (index, kind) for index, kind in parts}
    unreadable: dict[str, str] = {}
    for index, kind in domains.values():
        try:
            _prepare_rows(index, kind, extractor)
        except UnreadableRows as error:
            unreadable |= dict.fromkeys(error.args[1], index.reader.noun)
    if len(unreadable) > MOST_NAMES_LISTED:
        for name in unreadable:
            log.warning(f"cannot read {name}")
    if unreadable:
        raise UnreadableRows(next(iter(unreadable.values())), list(unreadable))
    for index, kind in indexes:
        if index.parts:
            cached(
                _rows_name(index, kind), partial(_write_merged, index, kind), size=len(index) * kind.row_bytes
            )


def _write_merged(source: Index, kind: Input, path: Path) -> None:
    stored = [Rows(cache_file(_rows_name(part, kind))) for part in source.parts.values()]
    places = [(rows, row) for rows in stored for row in range(len(rows))]
    in_order = (places[position] for position in source.positions)
    write_rows(path, (rows.take([row])[0] for rows, row in in_order), "+".join(source.parts))


def _rows_name(index: Index, kind: Input) -> str:
    pattern = f"{kind.cache_folder}/{{}}.arrow"
    return cache_name(pattern, index.content_fingerprint, kind.cache_key, version=kind.cache_version)


def _prepare_rows(index: Index, kind: Input, extractor: MakeExtractor) -> None:
    def write(path: Path) -> None:
        batches = kind.batches(index.reader, index.positions)
        if kind.has_frozen_network:
            batches = map(extractor(kind, kind.download_weights()), batches)
        write_rows(path, _unbatched(batches), index.reader.title)
        index.check_unchanged()

    cached(_rows_name(index, kind), write, size=len(index) * kind.row_bytes)


def _unbatched(batches: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    return (row for batch in batches for row in batch)


def prepare_geometry(kind: Input, source: str, labels: str, target: str, extractor: MakeExtractor) -> str:
    """`source`, `labels` and `target` are names in the cache, as is the result."""
    frozen = kind.for_geometry()

    def anchors(name: str, scaled: Scaled) -> NDArray[Any]:
        return scaled.rows(_prepare_anchor_features(name, frozen, extractor) if frozen else name).first(
            ANCHORS
        )

    def write(path: Path) -> None:
        scalings = scale_domains(kind, kind.plain_scaling, source, target)
        source_rows, target_rows = map(anchors, (source, target), scalings)
        annotations = Rows(cache_file(labels)).all()
        classes, in_validation = annotations[:ANCHORS].T
        geometry = Geometry.fit(source_rows, classes, target_rows)
        if scaler := scalings[1].scaler.state_dict():
            geometry = replace(geometry, scaling=np.stack([scaler[name] for name in SCALING]))
        if kind.may_be_measurements and source_rows.shape[1] <= NARROW_COLUMNS:
            geometry = geometry.with_voters(source_rows, target_rows)
        count, trained = annotations[:, 0].max() + 1, in_validation == 0
        geometry.with_classes(flat(source_rows[trained]), classes[trained], flat(target_rows), count).write(
            path
        )

    key = (source, labels, target, frozen and (frozen.cache_version, frozen.cache_key))
    return cached(cache_name("geometry/{}.safetensors", *key, version=GEOMETRY_VERSION), write)


def _prepare_anchor_features(name: str, frozen: Input, extractor: MakeExtractor) -> str:
    """The features that `frozen` gives for the first of the cached rows `name`."""

    def write(path: Path) -> None:
        rows, extract = Rows(cache_file(name)), extractor(frozen, frozen.download_weights())
        anchors = range(len(rows))[:ANCHORS]
        log.info(f"Extracting features of {rows.title}, for the score")
        starts = tracked(rows.title, len(anchors), BATCH)
        batches = (rows.take(anchors[start : start + BATCH]) for start in starts)
        write_rows(path, _unbatched(map(extract, batches)), rows.title)

    key = (name, ANCHORS, frozen.cache_key)
    return cached(cache_name("features/{}.arrow", *key, version=frozen.cache_version), write)
