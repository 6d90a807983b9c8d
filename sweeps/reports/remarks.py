"""What a user should know before trusting a sweep's answer. None of it needs target labels."""

from collections.abc import Iterator

from sweeps.record.schema import Candidate, Run, geometry_file
from sweeps.record.store import Record
from sweeps.reports.standings import brief
from uda_core.errors import some_of
from uda_core.selection.geometry import read_geometry

_FEWEST_ROWS, _FEWEST_ROWS_A_CLASS = 100, 10
_RARE = 0.2


def remarks(record: Record) -> list[str]:
    """For a finished sweep that has one answer: a search's winner, or the arms combined."""
    plan = record.plan
    answer = record.candidate_in(plan.rows[-1]) if record.outcome else None
    if not answer or not (plan.lone_search or plan.combines):
        return []
    found = [*_departures(record, answer), *_narrow_leads(record, answer)]
    for run in filter(record.is_done, record.runs_of(answer, plan.shown_seeds[:1])):
        task = f"{plan.tasks[run.key.task].title}: " if len(plan.tasks) > 1 else ""
        found += [task + each for each in (*_class_shares(record, run), *_doubts(record, run))]
    return found


def _departures(record: Record, winner: Candidate) -> Iterator[str]:
    paper = record.plan.arms[0].paper_setting
    if paper and winner.setup.method == paper.method:
        changed = [
            f"{name}={brief(value)} (paper: {brief(paper.settings[name])})"
            for name, value in winner.setup.settings.items()
            if paper.settings.get(name, value) != value
        ]
        if changed:
            yield f"The winner differs from the paper's setting in {', '.join(changed)}."


def _narrow_leads(record: Record, winner: Candidate) -> Iterator[str]:
    if record.head_start(winner):
        arm = record.plan.arms[0]
        seeds = record.plan.choosing_seeds_of(arm.name)
        contenders = (winner, *record.contenders(arm))
        own, *scores = (
            record.mean_score(record.runs_of(each, seeds), each.setup.steps) for each in contenders
        )
        if any(own is not None and score is not None and score > own for score in scores):
            yield f"Another candidate scores higher, by under {record.plan.head_start}, which is no evidence."


def _class_shares(record: Record, answer: Run) -> Iterator[str]:
    task = record.plan.tasks[answer.key.task]
    setups = (record.candidates[run.key.candidate].setup for run, _ in record.members(answer))
    using = (each for each in setups if each.settings.get("class_shares") == "estimated")
    paths = {geometry_file(record.folder, task, each.input_on(answer.key.task)) for each in using}
    estimates = [
        found for path in paths if path.exists() and (found := read_geometry(path).shares) is not None
    ]
    if estimates:
        is_rare = (max(shares) < _RARE / len(task.classes) for shares in zip(*estimates, strict=True))
        if rare := [repr(name) for name, yes in zip(task.classes, is_rare, strict=True) if yes]:
            yield f"These classes seem rare or absent in the target: {some_of(rare)}."


def _doubts(record: Record, answer: Run) -> Iterator[str]:
    logits = record.array(answer, answer.step, "target_logits")
    fewest = max(_FEWEST_ROWS, _FEWEST_ROWS_A_CLASS * len(record.plan.tasks[answer.key.task].classes))
    if logits is not None and (rows := len(logits)) < fewest:
        yield f"The evidence is thin: the target has {rows:,} rows, and choosing well takes about {fewest:,}."
