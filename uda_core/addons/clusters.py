"""Training on cluster labels: k-means in the task's geometry, started from the model's predictions."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from scipy.special import softmax
from torch import Tensor
from torch.nn import functional

from uda_core.addons.base import SelfTraining
from uda_core.errors import InputError
from uda_core.inputs.spec import Mode
from uda_core.methods.base import outputs
from uda_core.methods.step import Batch
from uda_core.selection.vectors import Matrix, unit
from uda_core.settings import Search, Strict
from uda_core.uploads import upload

_STEPS_BETWEEN_FITS = 50
_ROUNDS = 3
_SHARPNESS = 30
# Without it the clusters drift, and overrule a source that is nearly the target.
_PULL_OF_SOURCE = 0.5
# About 120 MB.
_MOST_VALUES_KEPT, _ROWS_AT_ONCE = 30_000_000, 512
_located: dict[object, tuple[Matrix, Matrix]] = {}


class ClusterSettings(Strict):
    cluster_weight: Annotated[float, Search(0.1, 3, log=True)] = Field(default=0, ge=0)
    """Weight of labels from the target's clusters. It needs frozen features or a table."""


class Clusters(SelfTraining):
    name = "clusters"
    settings_class = ClusterSettings
    switch = "cluster_weight"

    def set_up(self) -> None:
        super().set_up()
        self._geometry = geometry = self.data.geometry
        # Scores are measured on the held-out source rows, so their labels must not reach training.
        rows = self.data.training_rows[self.data.training_rows < len(geometry.source)].numpy()
        self._source, self._source_labels = geometry.source[rows], geometry.source_labels[rows]
        self._prior = 0 if self.data.shares is None else np.log(self.data.shares) / _SHARPNESS
        self._anchor_pulls = self._with_prior(self._pulls(geometry.target))

    @classmethod
    def check_mode(cls, mode: Mode) -> None:
        if mode not in ("frozen", "table"):
            raise InputError("cluster_weight clusters a frozen backbone's features, so it needs --frozen")

    def before_step(self, batch: Batch, step: int, random: torch.Generator) -> None:
        if step % _STEPS_BETWEEN_FITS == 0:
            anchors = self.data.in_order(self.data.target, range(len(self._geometry.target)))
            self.fit(outputs(self.method, anchors))
        self.labels = self.label(batch.target_rows)

    def risk(self, target_logits: Tensor) -> Tensor:
        return functional.cross_entropy(target_logits, self.labels)

    def fit(self, logits: Matrix) -> None:
        """Find a centre for each class by a few rounds of soft k-means, from the anchors' logits."""
        places = self._geometry.places
        for _ in range(_ROUNDS):
            centres = unit(softmax(logits, axis=1).T @ places)
            logits = _SHARPNESS * (places @ centres.T + self._anchor_pulls)
        self.state["centres"] = torch.from_numpy(centres)

    def label(self, rows: Tensor) -> Tensor:
        """The class of each target row's cluster."""
        data, geometry = self.data, self._geometry
        # In most targets every row is an anchor.
        if len(geometry.target) == len(data.target):
            places, pulls = geometry.places[rows.numpy()], self._anchor_pulls[rows.numpy()]
        else:
            places, pulls = self._beyond_anchors(rows)
            pulls = self._with_prior(pulls)
        # A restored state is on the device.
        centres = self.state["centres"] = self.state["centres"].cpu()
        labels = (places @ centres.numpy().T + pulls).argmax(1)
        return upload(torch.from_numpy(labels), data.device)

    def _beyond_anchors(self, rows: Tensor) -> tuple[Matrix, Matrix]:
        """Locating every row at once pays if they fit in memory and the run draws half of them or more."""
        data, settings = self.data, self.method.settings
        rows_that_fit = _MOST_VALUES_KEPT // (self._geometry.axes.shape[1] + data.task.classes)
        if len(data.target) > min(rows_that_fit, 2 * settings.steps * settings.batch_size):
            return self._locate(rows.tolist())
        places, pulls = self._all_rows()
        return places[rows.numpy()], pulls[rows.numpy()]

    def _locate(self, rows: Sequence[int]) -> tuple[Matrix, Matrix]:
        projected = self._geometry.project(self.data.plain_target.take(rows))
        return self._geometry.place(projected), self._pulls(projected)

    def _all_rows(self) -> tuple[Matrix, Matrix]:
        """Located once, for this process's later runs on the task too."""
        task, rows = self.data.task, range(len(self.data.target))
        key = (task.geometry, task.target, len(self._source))
        if key not in _located:
            _located.clear()
            pieces = (self._locate(rows[start : start + _ROWS_AT_ONCE]) for start in rows[::_ROWS_AT_ONCE])
            places, pulls = map(np.concatenate, zip(*pieces, strict=True))
            _located[key] = places, pulls
        return _located[key]

    def _pulls(self, projected: Matrix) -> Matrix:
        """For each row and class, a bonus that grows with the row's likeness to that class's source rows."""
        similarities, classes = self._source @ projected.T, range(self.data.task.classes)
        nearest = [similarities[self._source_labels == label].max(0, initial=0) for label in classes]
        return np.asarray(_PULL_OF_SOURCE * np.transpose(nearest), np.float32)

    def _with_prior(self, pulls: Matrix) -> Matrix:
        return np.asarray(pulls + self._prior, np.float32)
