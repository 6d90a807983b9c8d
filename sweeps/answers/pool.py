"""The finished runs of one task, and the mixtures that can be its answer. It reads no stored label."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sweeps.record.schema import Run, geometry_file
from sweeps.record.store import Record
from sweeps.record.truth import read_rows
from sweeps.spaces.definition import SOURCE_ONLY
from sweeps.spaces.schema import COMBINED
from uda_core.datasets.label_files import distinct_names, given_labels
from uda_core.errors import InputError
from uda_core.inputs.spec import InputSpec
from uda_core.selection import calibration
from uda_core.selection.combining import mean_logits, merits
from uda_core.selection.fit import fit
from uda_core.selection.geometry import Geometry, read_geometry
from uda_core.selection.labelling import Labels, Votes

MOST_CLASSES_NAMED = 100
_MOST_VOTERS = 64


@dataclass(frozen=True)
class Choice:
    """Runs whose weighted mean is a model."""

    members: list[tuple[Run, float]]
    """The heaviest first."""
    origin: Run
    """The combined run that they make up, or else the first."""
    labels: Labels = field(default_factory=dict)
    """Those that chose them."""


def chosen_by_score(record: Record, runs: list[Run]) -> Choice:
    """`runs` are of one task, best first. Several make an ensemble, as does a combined one."""
    return Choice([member for run in runs for member in record.members(run)], runs[0])


class Pool:
    def __init__(self, record: Record, task: int) -> None:
        self.record, self.number, self.task = record, task, record.plan.tasks[task]
        if not (answer := record.answer(task)):
            raise InputError(f"no run of {self.task.name} has finished; resume the sweep")
        self.answer = chosen_by_score(record, [answer])
        """What the sweep gives without labels."""
        finished = record.best_runs(task)
        self.baseline = next(filter(self._is_baseline, sorted(finished, key=lambda run: run.key)), None)
        self.runs = finished[:_MOST_VOTERS]
        if self.baseline and self.baseline not in self.runs:
            self.runs.append(self.baseline)

    def logits(self, run: Run, name: str = "target_logits") -> NDArray[np.float32]:
        stored = self.record.array(run, run.step, name)
        assert stored is not None
        return stored

    def mean_logits(self, choice: Choice, name: str = "target_logits") -> NDArray[np.float32]:
        weights = np.array([weight for _, weight in choice.members], float)
        return mean_logits([self.logits(run, name) for run, _ in choice.members], weights / weights.sum())

    @cached_property
    def votes(self) -> Votes:
        record, logits, answer = self.record, [*map(self.logits, self.runs)], self.answer.origin
        if record.plan.combines:
            spaces = self.spaces(self.runs)
            fits = [fit(each.argmax(1), spaces) for each in logits]
        else:
            fits = [*map(record.merit, self.runs)]
        return Votes(logits, merits(logits, fits, record.array(answer, answer.step, "named")))

    @cached_property
    def ids(self) -> list[str]:
        return list(read_rows(self.record.folder, self.task.target_data)["id"].to_pylist())

    @cached_property
    def names(self) -> list[str]:
        """As `predict` gives them, unless that gives several rows one name."""
        rows = read_rows(self.record.folder, self.task.target_data)
        # Records of format 1 do not say where a row stood in its file.
        positions = rows["position"].to_pylist() if "position" in rows.column_names else range(len(rows))
        return distinct_names(rows["name"].to_pylist(), positions)

    def input_of(self, run: Run) -> InputSpec:
        return self.record.candidates[run.key.candidate].setup.input_on(self.number)

    def space(self, spec: InputSpec) -> Geometry | None:
        path = geometry_file(self.record.folder, self.task, spec)
        return read_geometry(path) if path.exists() else None

    def spaces(self, runs: Iterable[Run]) -> list[Geometry]:
        return [*filter(None, map(self.space, dict.fromkeys(map(self.input_of, runs))))]

    def read_labels(self, path: Path) -> dict[int, int]:
        labels, stored = given_labels(path, self.names, self.task.classes), len(self.logits(self.runs[0]))
        if not (usable := {row: number for row, number in labels.items() if row < stored and number >= 0}):
            raise InputError(f"{path} labels no row that can tell the runs apart; `label` lists some")
        return usable

    def chosen_by_labels(self, labels: Mapping[int, int]) -> Choice:
        kept = [place for place, run in enumerate(self.runs) if self.record.checkpoint_file(run).exists()]
        if not kept:
            raise InputError(f"{self.record.folder} holds the weights of no run of {self.task.name}")
        weighted = zip(self.runs, self.votes.weights(labels, kept).tolist(), strict=True)
        members = sorted((each for each in weighted if each[1]), key=lambda each: -each[1])
        return Choice(members, members[0][0], labels)

    def temperature(self, choice: Choice) -> float:
        if not (spaces := self.spaces(self.runs)):
            return 1
        logits = self.mean_logits(choice)
        temperature = calibration.temperature_for(logits, calibration.guessed_accuracy(logits, spaces))
        if not choice.labels:
            return temperature
        confidences = calibration.confidences(logits, temperature)
        expected = self.votes.expected_accuracy(logits.argmax(1), confidences, choice.labels)
        return calibration.temperature_for(logits, expected)

    def _is_baseline(self, run: Run) -> bool:
        """Source-only: the run that a search adds, or the arm that others are combined against."""
        candidate = self.record.candidates[run.key.candidate]
        is_reference = candidate.arm == self.record.plan.references.get(COMBINED)
        return candidate.is_baseline or (is_reference and candidate.setup.method == SOURCE_ONLY)
