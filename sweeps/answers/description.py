"""`model.md`: what a person who is handed a model should know of it."""

from collections.abc import Sequence

import numpy as np

from sweeps.answers.findings import Findings
from sweeps.answers.pool import MOST_CLASSES_NAMED, Choice, Pool
from sweeps.record.truth import UNLABELLED, Truth
from uda_core.errors import counted, some_of
from uda_core.export.assessment import assess
from uda_core.export.card import ORACLE_WARNING, Card
from uda_core.inputs.base import Input, tensor_names
from uda_core.markdown import markdown_text


def describe_model(pool: Pool, choice: Choice, card: Card, inputs: Sequence[Input]) -> str:
    record, task, findings = pool.record, pool.task, Findings(pool, choice)
    truth, launch = Truth(record.folder, record.plan), record.header.launches[-1]
    total, members = sum(weight for _, weight in choice.members), []
    for run, weight in choice.members:
        candidate = record.candidates[run.key.candidate]
        members.append(
            f"Weight {weight / total:.2f}: {candidate.setup.method} on {pool.input_of(run)}, "
            f"{candidate.setup.steps:,} steps (run {run.key}, of the arm {candidate.arm!r})"
        )
    sections = {
        "Data": [
            f"Trained on {len(truth.labels(pool.number, 'source').numbers):,} labelled source rows and "
            f"{len(pool.ids):,} target rows, for rows that are like the target's.",
            f"Classes, in the order of the probabilities: {some_of(task.classes, MOST_CLASSES_NAMED)}",
        ],
        "Method": members,
        "How it was chosen": [_chosen(pool, card), f"The sweep, on {launch.time[:10]}: {launch.command}"],
        "Serving": [
            *(
                f"Input {name}: {each.tensor_manual()}"
                for name, each in tensor_names([*dict.fromkeys(inputs)]).items()
            ),
            "Confidences are calibrated only roughly, and their mean is no measure of accuracy.",
        ],
        # Last, so that `evaluate` can add to it.
        "Accuracy": [*findings.sentences(), _accuracy(pool, choice, card, truth)],
    }
    parts = (
        f"## {title}\n\n" + "".join(f"- {markdown_text(line)}\n" for line in lines)
        for title, lines in sections.items()
    )
    return "\n".join([f"# A model for {markdown_text(task.title)}\n", *parts])


def _chosen(pool: Pool, card: Card) -> str:
    among = f"of {counted(len(pool.record.best_runs(pool.number)), 'finished run')}"
    if card.origin.oracle:
        return ORACLE_WARNING
    if card.origin.labels_used:
        return f"Out {among}, with {counted(card.origin.labels_used, 'target label')}."
    return f"Out {among}, with no target label."


def _accuracy(pool: Pool, choice: Choice, card: Card, truth: Truth) -> str:
    """From any labels that the target came with, on its test split if it has one."""
    if not pool.task.labelled:
        return (
            "The sweep could not measure it. Label a random sample of the target, and run uda-sweep evaluate."
        )
    tested = pool.task.test_data
    predicted = pool.mean_logits(choice, "test_logits" if tested else "target_logits").argmax(1)
    labels = truth.labels(pool.number).numbers
    rows = np.flatnonzero(labels != UNLABELLED)
    # A test split has no part in any choice.
    labelled = [("", "") if tested else (pool.ids[row], pool.names[row]) for row in rows]
    found = assess(card, labelled, labels[rows].clip(min=-1), predicted[rows], len(labels))
    return f"On the target's test split: {found}" if tested else str(found)
