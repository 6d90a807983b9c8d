"""The sweeps that the benchmark runs, in parts that can be run one at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import cycle, permutations
from pathlib import Path

from benchmarks.shifts.tasks import SHIFTS, TRAINED_SHIFTS, UNSEEN_SHIFTS, Shift
from sweeps.record.store import Record

SEARCHES = ("emixnet_search", "dada_search")
_SEARCH = {"samples": 12, "frozen": True, "set": ["leaders=0"]}
_IN_FULL = {"set": ["rungs=[]", "evaluations=8", "leaders=0"]}
_GAMMA = {"samples": 10, "backbone": "lenet", "set": ["leaders=0"]}
_LENET = {"samples": 8, "backbone": "lenet", "steps": 400, "set": [*_IN_FULL["set"], "batch_size=32"]}


@dataclass(frozen=True)
class Sweep:
    part: str
    shift: Shift
    space: str
    flags: dict[str, object] = field(compare=False)

    def folder(self, out: Path) -> Path:
        return out / self.shift.name / self.part

    def is_done(self, out: Path) -> bool:
        return (self.folder(out) / "outcome.json").exists() and Record(self.folder(out)).succeeded


def _in_turn(part: str, shifts: Iterable[Shift], flags: dict[str, object]) -> list[Sweep]:
    return [Sweep(part, shift, space, flags) for shift, space in zip(shifts, cycle(SEARCHES))]


PARTS = {
    "auto": [Sweep("auto", shift, "auto", {}) for shift in SHIFTS],
    # The searches are measured on the tasks that their constants were not chosen on.
    **{space: [Sweep(space, shift, space, _SEARCH) for shift in SHIFTS[1::2]] for space in SEARCHES},
    # Nothing is stopped in a pool, so any score and stopping rule can be replayed on it.
    "pools": _in_turn("pools", SHIFTS[::2], _SEARCH | _IN_FULL),
    "lenet": _in_turn("lenet", TRAINED_SHIFTS, _LENET),
    "unseen": [
        *(Sweep("unseen", shift, "auto", {}) for shift in UNSEEN_SHIFTS),
        *(
            Sweep("unseen", Shift("digits-mini", *pair, "unseen"), "emixnet_gamma", _GAMMA)
            for pair in permutations(("mnist", "optdigits"))
        ),
    ],
}
