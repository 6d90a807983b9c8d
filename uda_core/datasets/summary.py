"""What was understood of a dataset, in words, for the user to check before training."""

from collections.abc import Sequence

from uda_core.datasets.index import Index
from uda_core.datasets.task import Task


def domains_of(tasks: Sequence[Task]) -> dict[str, Index]:
    """By name. A domain that is both a source and a target is given as it was read for a source."""
    domains = {task.target_domain.name: task.target for task in tasks}
    domains |= {task.source_domain.name: task.source for task in tasks}
    return dict(sorted(domains.items()))


def describe_domains(tasks: Sequence[Task]) -> dict[str, str]:
    return {name: _describe(index) for name, index in domains_of(tasks).items()}


def _describe(index: Index) -> str:
    counts = f"{len(index):,} {index.reader.noun}"
    if not index.classes:
        counts += ", unlabelled"
    else:
        counts += f" in {len(index.classes):,} {'class' if len(index.classes) == 1 else 'classes'}"
        if unlabelled := index.labels.count(None):
            counts += f", {unlabelled:,} unlabelled"
    return "; ".join([counts, *index.reader.remarks()])
