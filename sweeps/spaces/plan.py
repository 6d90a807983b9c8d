"""A sweep's plan: its definition, with the seeds, references and table rows that follow from it.

Grids, searches and tuned arms differ only in these lists, so `lay_out` is where they are told apart.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from sweeps.spaces.definition import SOURCE_ONLY, Arm, Definition, Point, Setup
from sweeps.spaces.schema import COMBINED
from uda_core.training.result import evenly_spaced

Role = Literal["arm", "search", "paper", "source_only", "combined"]
"""A candidate is a grid's arm, a point that a search chose, one of its two references, or the arms' mean."""
# A rung any sooner could not see the losses that a warm-up holds back.
_PAST_WARMUP = 0.1
# More than a sweep can have of its own.
_SEEDS_A_REPEAT = 10_000
_TO_CONFIRMING_SEED = 5_000


class FixedCandidate(NamedTuple):
    """One that is known before the sweep starts, and is never stopped early."""

    arm: str
    role: Role
    title: str
    setup: Setup
    point: Point | None
    judged: bool
    """It runs on the judging seeds."""
    final: bool
    """It runs on the final seeds."""
    may_win: bool = False
    """It competes in the sweep's one search, even if it is not a point on the axes."""


class Row(NamedTuple):
    """A row of the table."""

    title: str
    arm: str
    role: Role | None
    """That of the arm's fixed candidate. None for the winner of the arm's search."""


class Plan(Definition):
    lone_search: bool
    """There is one arm, and it is searched. The answer is then a winner, and not a verdict on each arm."""
    judging_seeds: tuple[int, ...]
    """The seeds on which a search compares candidates."""
    final_seeds: tuple[int, ...]
    """The seeds of a grid, or those on which winners are rerun. No choice depends on them."""
    fixed: tuple[FixedCandidate, ...]
    rows: tuple[Row, ...]
    references: dict[str, str]
    """By their titles, the row that each row is compared with."""

    @property
    def shown_seeds(self) -> tuple[int, ...]:
        """The seeds that chose a winner flatter it, so tables show them only if there are no others."""
        return self.final_seeds or self.judging_seeds

    @property
    def pictured_seed(self) -> int | None:
        """The seed whose runs are drawn for DADA's Appendix A, if the space asks for that figure."""
        return self.shown_seeds[0] if "pseudo_domain_pictures" in self.presentation.figures else None

    @property
    def most_runs_at_once(self) -> int:
        """An upper bound: every candidate on every task and seed."""
        searches = len(self.searched_arms)
        judged = searches * self.samples + sum(each.judged for each in self.fixed)
        final = searches + sum(each.final for each in self.fixed)
        return len(self.tasks) * max(judged * len(self.judging_seeds), final * len(self.final_seeds))

    @cached_property
    def _repeats(self) -> dict[str, int]:
        return {arm.name: arm.repeat for arm in self.arms if arm.repeat is not None}

    def judging_seeds_of(self, arm: str) -> tuple[int, ...]:
        """Each repeat of a search has its own."""
        return tuple(seed + _SEEDS_A_REPEAT * self._repeats.get(arm, 0) for seed in self.judging_seeds)

    def confirming_seeds_of(self, arm: str) -> tuple[int, ...]:
        """Where its leaders meet again. It helps to choose, so it is never one of the final seeds."""
        return (self.judging_seeds_of(arm)[0] + _TO_CONFIRMING_SEED,) if self.leaders else ()

    def choosing_seeds_of(self, arm: str) -> tuple[int, ...]:
        return (*self.judging_seeds_of(arm), *self.confirming_seeds_of(arm))

    @property
    def finishers(self) -> int:
        """The fewest candidates that go on from a rung."""
        return max(1, self.leaders)

    def is_rerun(self, arm: str, seed: int) -> bool:
        """Whether the arm's finalist runs on this final seed. A repeat of a search has only one."""
        return arm not in self._repeats or seed == self.final_seeds[self._repeats[arm]]

    def rows_by_seed(self, row: Row) -> list[Row]:
        """For each seed that the table shows, the row with the arm that supplies it."""
        repeats = [arm.name for arm in self.arms if arm.repeat is not None and arm.title == row.title]
        return [row._replace(arm=name) for name in repeats] or [row] * len(self.shown_seeds)

    def fixed_candidate(self, arm: str, role: Role) -> FixedCandidate | None:
        return next((each for each in self.fixed if (each.arm, each.role) == (arm, role)), None)

    def rung_steps(self, arm: Arm) -> tuple[int, ...]:
        """The steps at which the arm's candidates are compared, ending with the last."""
        earliest, steps = arm.warmup + _PAST_WARMUP if arm.warmup else 0, arm.setup.steps
        shares = (min(1, max(share, earliest)) for share in self.rungs)
        return tuple(sorted({max(1, round(share * steps)) for share in shares} | {steps}))

    def evaluation_steps(self, arm_name: str, steps: int) -> tuple[int, ...]:
        rungs = (rung for arm in self.arms if arm.name == arm_name for rung in self.rung_steps(arm))
        return tuple(sorted({*evenly_spaced(steps, self.evaluations), *rungs}))

    def expected_steps(self) -> float:
        """Exact for a grid. For a search it assumes that ASHA promotes just its share."""
        judged, final = len(self.judging_seeds), len(self.final_seeds)
        total = float(judged * sum(each.setup.steps for each in self.fixed if each.judged))
        total += final * sum(each.setup.steps for each in self.fixed if each.final)
        for arm in self.searched_arms:
            total += (self.leaders + (final if arm.repeat is None else 1)) * arm.setup.steps
            reached, going_on = 0, float(arm.candidates(self.samples))
            for rung in self.rung_steps(arm):
                total += (rung - reached) * going_on * judged
                reached, going_on = rung, max(min(going_on, self.finishers), going_on / self.reduction)
        return total * len(self.tasks)


def lay_out(sweep: Definition) -> Plan:
    lone_search = len(sweep.arms) == len(sweep.searched_arms) == 1 and not sweep.repeats_search
    fresh = sweep.seed + sweep.search_seeds
    # A lone search's --seeds include those that judge it. Otherwise all of them are fresh.
    end = (sweep.seed if lone_search else fresh) + sweep.seeds
    rows = _rows(sweep, lone_search)
    return Plan(
        **{name: getattr(sweep, name) for name in Definition.model_fields},
        lone_search=lone_search,
        judging_seeds=tuple(range(sweep.seed, fresh)),
        final_seeds=tuple(range(fresh, end)),
        fixed=tuple(_fixed_candidates(sweep, lone_search)),
        rows=tuple(rows),
        references=_references(sweep, rows, lone_search),
    )


def _fixed_candidates(sweep: Definition, lone: bool) -> Iterator[FixedCandidate]:
    if setup := sweep.source_only:
        yield FixedCandidate(
            SOURCE_ONLY, "source_only", "source-only", setup, None, judged=True, final=True, may_win=lone
        )
    for arm in sweep.arms:
        if not arm.axes:
            yield FixedCandidate(arm.name, "arm", arm.name, arm.setup, None, judged=False, final=True)
        elif paper := arm.paper_setting:
            title = "paper's setting" if lone else f"{arm.name}: paper's setting"
            # It must not win by ignoring a value that the user has fixed.
            may_win = lone and arm.setup.overrides.items() <= paper.settings.items()
            yield FixedCandidate(
                arm.name, "paper", title, paper, arm.paper_point, judged=True, final=lone, may_win=may_win
            )
    if sweep.combines:
        setup = sweep.setup_of(COMBINED)
        yield FixedCandidate(COMBINED, "combined", COMBINED, setup, None, judged=False, final=False)


def _rows(sweep: Definition, lone_search: bool) -> list[Row]:
    rows = [Row("source-only", SOURCE_ONLY, "source_only")] if sweep.source_only else []
    if lone_search:
        arm, winner = sweep.arms[0].name, "oracle winner" if sweep.is_oracle else "winner"
        return [*rows, Row("paper's setting", arm, "paper"), Row(winner, arm, None)]
    rows += [Row(arm.title, arm.name, None if arm.axes else "arm") for arm in sweep.arms if not arm.repeat]
    return [*rows, Row(COMBINED, COMBINED, "combined")] if sweep.combines else rows


def _references(sweep: Definition, rows: Sequence[Row], lone_search: bool) -> dict[str, str]:
    first, *others = (row.title for row in rows)
    if lone_search:
        return dict.fromkeys(others, first)
    written = sweep.presentation.references
    if sweep.source_only:
        # The added baseline is compared with whatever the space's first arm is, or else with that arm.
        return written | {first: written.get(others[0], others[0])}
    if sweep.combines:
        return written | {COMBINED: next(iter(written.values()), first)}
    return written
