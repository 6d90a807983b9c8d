"""Several sweeps in one table, on the tasks for which they had the very same labelled data."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sweeps.reports.comparison import Cell, ComparedArm, Comparison, cell_difference
from sweeps.reports.contrasts import Contrast, Contrasts
from sweeps.reports.standings import brief
from sweeps.reports.statistics import Difference
from sweeps.reports.tables import partly_labelled
from sweeps.spaces.definition import PlannedTask
from uda_core.errors import counted

_MOST_DIFFERENCES_NAMED = 3


def _data(task: PlannedTask) -> tuple[str | None, ...]:
    return task.source_data, task.target_data, task.test_data


@dataclass(frozen=True)
class _Entry:
    """An arm of one of the sweeps."""

    mark: str
    comparison: Comparison
    arm: ComparedArm

    def places(self, tasks: Sequence[PlannedTask]) -> list[int]:
        own = [_data(self.comparison.plan.tasks[number]) for number in self.comparison.tasks]
        return [own.index(_data(task)) for task in tasks]

    def cells(self, tasks: Sequence[PlannedTask], seeds: Sequence[int]) -> list[Cell]:
        cells, own = [self.arm.by_task[place] for place in self.places(tasks)], self.comparison.seeds
        return [Cell(tuple(cell.values[own.index(seed)] for seed in seeds), cell.problems) for cell in cells]

    def facts(self) -> tuple[dict[str, str], dict[str, str]]:
        """What the user asked for, and the settings that followed."""
        assert self.arm.candidate
        plan, name = self.comparison.plan, self.arm.candidate.arm
        is_searched = self.arm.candidate.proposed
        setup, record = (
            plan.setup_of(name) if is_searched else self.arm.candidate.setup,
            self.comparison.results.record,
        )
        asked = {
            "method": setup.method,
            "recipe": setup.recipe,
            "backbone": " and ".join(map(str, setup.inputs)),
        }
        asked |= {key: brief(value) for key, value in setup.overrides.items()}
        if plan.searched_arms:
            asked |= {"space": plan.presentation.space, "score": plan.score, "samples": str(plan.samples)}
        if version := record.header.launches[-1].own_methods.get(setup.method):
            asked["code"] = version[:8]
        return asked, {key: brief(value) for key, value in setup.settings.items()} | asked


def _names(namesakes: Sequence[_Entry]) -> list[str]:
    """Arms of one name are told apart by what was asked of them differently, or else by their sweeps."""
    asked, resolved = zip(*(each.facts() for each in namesakes), strict=True)
    keys = dict.fromkeys(key for each in asked for key in each)
    differing = [key for key in keys if len({each.get(key) for each in resolved}) > 1][
        :_MOST_DIFFERENCES_NAMED
    ]
    labels = [", ".join(f"{key}={each[key]}" for key in differing if key in each) for each in resolved]
    names = []
    for entry, label in zip(namesakes, labels, strict=True):
        oracle = "oracle" if entry.comparison.plan.is_oracle else ""
        details = ", ".join(filter(None, (label, entry.mark if labels.count(label) > 1 else "", oracle)))
        names.append(f"{entry.arm.name} ({details})" if details else entry.arm.name)
    return names


class SideBySide:
    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self.numbered = {f"sweep {number}": each for number, each in enumerate(comparisons, start=1)}
        first, *others = (each.plan for each in comparisons)
        alike = all(other.metric == first.metric for other in others)
        common = set(map(_data, first.tasks)).intersection(*(map(_data, other.tasks) for other in others))
        self.shared = [task for task in first.tasks if alike and task.labelled and _data(task) in common]

    def contrasts(self) -> Contrasts | None:
        """Each arm against the first of its name, or else against the table's first row."""
        by_name = defaultdict(list)
        for mark, comparison in self.numbered.items() if self.shared else ():
            for arm in (arm for arm in comparison.arms if arm.candidate):
                by_name[arm.name].append(_Entry(mark, comparison, arm))
        if not by_name:
            return None
        groups = [list(zip(_names(each), each, strict=True)) for each in by_name.values()]
        count, rows = sum(map(len, groups)) - 1, []
        for group in groups:
            for name, entry in group:
                against, reference = groups[0][0] if entry is group[0][1] else group[0]
                cells = entry.cells(self.shared, entry.comparison.seeds)
                compared = () if reference is entry else (against, self._difference(entry, reference, count))
                rows.append(Contrast(name, cells, entry.arm.name, *compared))
        words = "Target accuracy (%), as the mean ± standard deviation over seeds."
        notes = [
            "Differences are paired by task and by the seeds that both sweeps have. Their 95% intervals "
            "hold together. A verdict takes two such seeds that had no part in any choice.",
            *(
                f"In {mark}: {each.plan.presentation.space}, {each.plan.protocol}, "
                f"{counted(len(each.seeds), 'seed')}."
                for mark, each in self.numbered.items()
            ),
            *partly_labelled(next(iter(self.numbered.values())).results),
        ]
        return Contrasts("Target accuracy (%)", words, notes, [task.short for task in self.shared], rows)

    def _difference(self, ours: _Entry, theirs: _Entry, count: int) -> Difference | None:
        seeds = [seed for seed in ours.comparison.seeds if seed in theirs.comparison.seeds]
        if len(seeds) > 1 and ours.comparison.on_fresh_seeds and theirs.comparison.on_fresh_seeds:
            resolution = [ours.comparison.resolution()[place] for place in ours.places(self.shared)]
            return cell_difference(
                ours.cells(self.shared, seeds), theirs.cells(self.shared, seeds), count, resolution
            )
        first, second = (
            Cell.averaging(each.cells(self.shared, each.comparison.seeds)).mean for each in (ours, theirs)
        )
        return None if first is None or second is None else Difference(first - second, None)
