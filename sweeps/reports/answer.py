"""What a report says first: the winner, or the verdict on each arm."""

from dataclasses import dataclass, replace

from sweeps.reports.comparison import ComparedArm, Comparison
from sweeps.reports.standings import describe, ranking, rerun_command
from sweeps.reports.tables import difference_text
from sweeps.spaces.schema import COMBINED


@dataclass(frozen=True)
class Line:
    name: str
    value: str
    verdict: str = ""
    remark: str = ""
    sign: int = 0


@dataclass(frozen=True)
class Answer:
    headline: str
    lines: list[Line]
    setting: str = ""
    command: str | None = None


def featured_arm(comparison: Comparison) -> ComparedArm | None:
    """The arm to look inside: the sweep's one answer, or else the finished arm with the best score."""
    if comparison.plan.combines:
        return next(
            (arm for arm in comparison.arms if arm.name == COMBINED and not arm.average.problems), None
        )
    if comparison.plan.lone_search:
        return comparison.arms[-1] if comparison.arms[-1].candidate else None
    finished = [arm for arm in comparison.arms if not arm.average.problems]
    return max(finished, key=lambda arm: sum(run.score or 0 for run in arm.runs), default=None)


def answer(comparison: Comparison) -> Answer:
    found = _answer_if_all_went_well(comparison)
    if failed := len(comparison.results.record.failed_runs()):
        return replace(found, headline=f"{found.headline} But {failed} of the runs failed.")
    return found


def _answer_if_all_went_well(comparison: Comparison) -> Answer:
    plan, outcome = comparison.plan, comparison.results.record.outcome
    lines = [_line(comparison, arm) for arm in comparison.arms]
    if plan.lone_search:
        winner = comparison.arms[-1]
        if winner.candidate:
            setting, command = describe(winner.candidate, plan), rerun_command(winner.candidate, plan)
            return Answer(_headline(comparison, winner, winner.name), lines[::-1], setting, command)
        if outcome:
            return Answer("No candidate finished, so there is no winner.", lines[:-1])
        leaders = [describe(each.candidate, plan) for each in ranking(comparison.results)[:1]]
        headline = (
            f"Unfinished. This leads so far: {leaders[0]}" if leaders else "Nothing has been scored yet."
        )
        return Answer(headline, lines[:-1])
    if plan.combines and (combined := featured_arm(comparison)):
        shown = [_line(comparison, arm) for arm in (combined, comparison.references[COMBINED])]
        return Answer(_headline(comparison, combined, "combined answer"), shown)
    return Answer(_verdicts(comparison) if outcome else "Unfinished. This is what is known so far.", lines)


def _headline(comparison: Comparison, winner: ComparedArm, title: str) -> str:
    if winner.candidate and winner.candidate.is_baseline:
        return "No candidate scored better than source-only, so it is the winner."
    value, difference = _line(comparison, winner).value, comparison.difference(winner)
    if not comparison.measures_accuracy:
        return f"The {title} is ready. Its accuracy is unknown, as the target has no labels."
    if difference is None:
        return f"The {title}'s accuracy is {value}{_measured_on(comparison)}."
    gap = f"{abs(difference.mean):.1f} points {'above' if difference.mean >= 0 else 'below'}"
    where = _measured_on(comparison) or " on the target"
    return f"The {title} reaches {value}{where}, {gap} {comparison.references[winner.name].name}."


def _measured_on(comparison: Comparison) -> str:
    counts = [*comparison.labelled_rows.values()]
    return f" on the {' and '.join(counts)} that have labels" if counts else ""


def _line(comparison: Comparison, arm: ComparedArm) -> Line:
    mean, difference = arm.average.mean, comparison.difference(arm)
    value = (
        "incomplete"
        if mean is None
        else f"{mean:.1f}%"
        if comparison.measures_accuracy
        else f"score {mean:.3f}"
    )
    if difference is None:
        is_reference = comparison.references and arm.name not in comparison.references
        return Line(arm.name, value, "reference" if is_reference else "")
    digits = 2 if comparison.measures_accuracy else 4
    against = "" if comparison.shared_reference else f" against {comparison.references[arm.name].name}"
    remark = difference_text(difference, digits) + against
    return Line(arm.name, value, comparison.verdict(arm), remark, difference.sign)


def _verdicts(comparison: Comparison) -> str:
    verdicts = [comparison.verdict(arm) for arm in comparison.arms if arm.name in comparison.references]
    if not verdicts:
        (arm,) = comparison.arms
        value = _line(comparison, arm).value
        if arm.average.mean is None:
            return f"Not every run of {arm.name} finished."
        if not comparison.measures_accuracy:
            return f"{arm.name} is trained. Its accuracy is unknown, as the target has no labels."
        return f"{arm.name} reaches {value} target accuracy{_measured_on(comparison)}."
    if "" in verdicts:
        return "One seed gives no verdict on the arms. Add seeds with --seeds."
    against = comparison.shared_reference or "its reference"
    if set(verdicts) == {"cannot tell"}:
        return f"No arm can be told apart from {against}."
    phrases = {
        "cannot tell": "too close to tell",
        "higher score": "higher-scoring",
        "lower score": "lower-scoring",
    }
    counts = [(verdicts.count(each), phrases.get(each, each)) for each in sorted(set(verdicts))]
    said = ", ".join(f"{count} {'arm is' if count == 1 else 'arms are'} {phrase}" for count, phrase in counts)
    return f"Compared with {comparison.shared_reference or 'their references'}, {said}."
