"""Creating a record, or taking one up again if, and only if, it belongs to the same sweep."""

import re
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from sweeps.record.entries import Header, Launch
from sweeps.record.exporting import columns_file, method_file
from sweeps.record.provenance import code_fingerprint, own_methods, this_launch
from sweeps.record.store import HEADER, Record, read_header
from sweeps.record.truth import store_rows
from sweeps.spaces.plan import Plan
from sweeps.spaces.planning import Planned
from uda_core.data.prepare import source_split
from uda_core.errors import InputError
from uda_core.files import write_whole

_MOST_CHANGES_NAMED = 4


def default_folder(plan: Plan) -> Path:
    space = re.sub(r"[^\w.-]+", "_", plan.presentation.space)
    return Path("runs") / f"{space}-{plan.dataset}-{plan.fingerprint}"


def reconcile(folder: Path, plan: Plan, *, accept_code_change: bool) -> Header:
    """The header under which `plan` can run in `folder`. Nothing is written."""
    if not (folder / HEADER).exists():
        if folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*")):
            raise InputError(f"{folder} holds something that is not a sweep; choose another --out")
        return Header(id=uuid.uuid4().hex[:12], plan=plan, launches=[])

    header = read_header(folder)
    # Arms do not depend on each other, so more can follow those that are there.
    kept = plan.with_first_arms(len(header.plan.arms)) if header.plan.kind == plan.kind else plan
    if changes := _changes(header.plan, kept):
        more = f"; and {len(changes) - _MOST_CHANGES_NAMED} more" if changes[_MOST_CHANGES_NAMED:] else ""
        named = "; ".join(changes[:_MOST_CHANGES_NAMED])
        raise InputError(f"{folder} holds a different sweep ({named}{more}); choose another --out")
    for budget in ("samples", "seeds"):
        if (before := getattr(header.plan, budget)) > getattr(plan, budget):
            raise InputError(
                f"{folder} has --{budget} {before}; ask for as many or more, or choose another --out"
            )
    if (changed := _changed_code(header.launches[-1], plan)) and not accept_code_change:
        raise InputError(
            f"{changed} has changed since {folder} was last run; choose another --out, "
            "or keep the finished runs and go on with --accept-code-change"
        )
    if plan.search_seeds not in (header.plan.search_seeds, plan.seeds):
        raise InputError(
            f"{folder} was judged on search_seeds={header.plan.search_seeds}; choose another --out"
        )
    # More seeds rerun a search's winner; they do not change what its candidates were judged on.
    return header.model_copy(
        update={"plan": plan.model_copy(update={"search_seeds": header.plan.search_seeds})}
    )


def _changed_code(last: Launch, plan: Plan) -> str | None:
    for name, own in own_methods(plan).items():
        if last.own_methods.get(name, own.fingerprint) != own.fingerprint:
            return own.path
    return "the training code" if last.code != code_fingerprint() else None


def _changes(stored: Plan, wanted: Plan) -> list[str]:
    before, after = stored.identity(), wanted.identity()
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    # Another list of tasks or arms explains every key below it.
    changed = [key for key in changed if key in ("task list", "arm list")] or changed
    return [
        f"{key} has changed"
        if key.endswith("_data")
        else f"{key} was {before.get(key)}, now {after.get(key)}"
        for key in changed
    ]


def _locked(folder: Path) -> AbstractContextManager[object]:
    try:
        return FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"another sweep is running in {folder}") from None


def refuse_if_running(folder: Path) -> None:
    """So that a second sweep is turned away before it spends minutes preparing data."""
    if folder.is_dir():
        with _locked(folder):
            pass


@contextmanager
def open_for_writing(
    folder: Path, planned: Planned, command: str, *, accept_code_change: bool
) -> Iterator[Record]:
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        header = reconcile(folder, planned.plan, accept_code_change=accept_code_change)
        header.launches.append(this_launch(command, planned.plan))
        for name, own in own_methods(planned.plan).items():
            write_whole(method_file(folder, name, own.fingerprint), own.source)
        write_whole(folder / HEADER, header.model_dump_json(indent=1))
        for abandoned in folder.glob("runs/*/.*.partial"):
            abandoned.unlink()
        _store_rows(folder, planned)
        yield Record(folder)


def _store_rows(folder: Path, planned: Planned) -> None:
    sources = {task.source.fingerprint for task in planned.tasks}
    indexes = (
        index for task in planned.tasks for index in (task.source, task.target, task.target_test) if index
    )
    for fingerprint, index in {index.fingerprint: index for index in indexes}.items():
        store_rows(
            folder, fingerprint, index.table, source_split(index)[1] if fingerprint in sources else None
        )
    for task in planned.tasks:
        if task.columns:
            write_whole(columns_file(folder, task.source.fingerprint), task.columns.model_dump_json())
