"""Creating a record, or taking one up again if, and only if, it belongs to the same sweep."""

import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from sweeps.record.defaults import with_stored_defaults
from sweeps.record.provenance import code_by_arm, this_launch
from sweeps.record.schema import (
    HEADER,
    LOCK,
    Header,
    Launch,
    columns_file,
    geometry_file,
    method_file,
    weights_file,
)
from sweeps.record.store import Record, read_header
from sweeps.record.truth import store_rows
from sweeps.spaces.definition import Point
from sweeps.spaces.plan import Plan, lay_out
from sweeps.spaces.runs import Planned, Prepared
from uda_core.cache import cache_file
from uda_core.datasets.splits import source_split
from uda_core.errors import InputError
from uda_core.files import check_locks, digest, write_whole

_MOST_CHANGES_NAMED = 4
_HASH_DIGITS = 8


def default_folder(planned: Planned) -> Path:
    """The folder under `runs/` that holds this sweep, or a new one that is named after it."""
    plan = planned.plan
    prefix = re.sub(r"[^\w.-]+", "_", plan.presentation.space) + f"-{plan.dataset}-"
    named = Path("runs") / (prefix + digest(plan.identity({}))[:_HASH_DIGITS])
    # An earlier version, with fewer settings, gave the same sweep another name.
    for folder in (named, *sorted(Path("runs").glob(prefix + "[0-9a-f]" * _HASH_DIGITS))):
        with suppress(InputError):
            header = read_header(folder)
            if not _changes(
                header, with_stored_defaults(plan, header.plan, planned.chosen), planned.defaults()
            ):
                return folder
    return named


def reconcile(folder: Path, planned: Planned, *, accept_code_change: bool) -> Plan:
    """The plan under which the sweep can run in `folder`. Nothing is written."""
    plan = planned.plan
    if not (folder / HEADER).exists():
        if folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*")):
            raise InputError(f"{folder} holds something that is not a sweep; choose another --out")
        return plan

    header = read_header(folder)
    stored, plan = lay_out(header.plan), with_stored_defaults(plan, header.plan, planned.chosen)
    # Arms do not depend on each other, so more can follow those that are there.
    extends = not stored.lone_search and bool(stored.searched_arms) == bool(plan.searched_arms)
    kept = plan.model_copy(update={"arms": plan.arms[: len(stored.arms)]}) if extends else plan
    if changes := _changes(header, kept, planned.defaults()):
        more = f"; and {len(changes) - _MOST_CHANGES_NAMED} more" if changes[_MOST_CHANGES_NAMED:] else ""
        named = "; ".join(changes[:_MOST_CHANGES_NAMED])
        raise InputError(f"{folder} holds a different sweep ({named}{more}); choose another --out")
    for budget in ("samples", "seeds"):
        if (before := getattr(stored, budget)) > getattr(plan, budget):
            raise InputError(
                f"{folder} has --{budget} {before}; ask for as many or more, or choose another --out"
            )
    if (
        changed := _changed_code(header.launches[-1], replace(planned, plan=plan))
    ) and not accept_code_change:
        raise InputError(
            f"{changed} has changed since {folder} was last run; choose another --out, "
            "or keep the finished runs and go on with --accept-code-change"
        )
    if plan.search_seeds not in (stored.search_seeds, plan.seeds):
        raise InputError(f"{folder} was judged on search_seeds={stored.search_seeds}; choose another --out")
    # More seeds rerun a search's winner; they do not change what its candidates were judged on.
    return lay_out(plan.model_copy(update={"search_seeds": stored.search_seeds}))


def _changed_code(last: Launch, planned: Planned) -> str | None:
    """What to tell the user has changed, if the code of any arm has."""
    changed = [arm for arm, code in code_by_arm(planned).items() if last.code.get(arm, code) != code]
    for arm in changed:
        own = planned.own_methods.get(planned.plan.setup_of(arm).method)
        if own and last.own_methods.get(own.name) != own.fingerprint:
            return own.path
    return "the training code" if changed else None


def _changes(header: Header, wanted: Plan, defaults: Mapping[str, Point]) -> list[str]:
    before, after = header.plan.identity(defaults), wanted.identity(defaults)
    keys = [key for key in before | after if key not in header.not_recorded]
    changed = [key for key in keys if before.get(key) != after.get(key)]
    # Another list of tasks or arms explains every key below it.
    changed = [key for key in changed if key in ("task list", "arm list")] or changed
    was = {
        key: f"was {before.get(key)}, now {after.get(key)}" for key in changed if not key.endswith("_data")
    }
    return [f"{key} {was.get(key, 'has changed')}" for key in changed]


def _locked(folder: Path) -> AbstractContextManager[object]:
    check_locks(folder)
    try:
        # `status` may hold it for an instant.
        return FileLock(folder / LOCK).acquire(timeout=0.2)
    except Timeout:
        raise InputError(f"another sweep is running in {folder}") from None


def refuse_if_running(folder: Path) -> None:
    """Turn a second sweep away before it spends minutes preparing data."""
    if folder.is_dir():
        with _locked(folder):
            pass


@contextmanager
def open_for_writing(
    folder: Path, prepared: Prepared, command: str, *, accept_code_change: bool
) -> Iterator[Record]:
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        plan = reconcile(folder, prepared, accept_code_change=accept_code_change)
        for name, own in prepared.own_methods.items():
            write_whole(method_file(folder, name, own.fingerprint), own.source)
        header = read_header(folder) if (folder / HEADER).exists() else None
        launches = [*(header.launches if header else ()), this_launch(command, prepared)]
        header = Header(id=header.id if header else uuid.uuid4().hex[:12], plan=plan, launches=launches)
        write_whole(folder / HEADER, header.model_dump_json(indent=1))
        for abandoned in folder.glob("runs/*/.*.partial"):
            abandoned.unlink()
        _store_data(folder, prepared)
        yield Record(folder)


def _store_data(folder: Path, prepared: Prepared) -> None:
    """What reports and export need to know of the data, so that they work without it."""
    sources = {task.source.fingerprint for task in prepared.tasks}
    indexes = {each.fingerprint: each for task in prepared.tasks for each in task.indexes}
    for fingerprint, index in indexes.items():
        in_validation = source_split(index)[1] if fingerprint in sources else None
        store_rows(folder, fingerprint, index.table, in_validation)
    for planned, task in zip(prepared.plan.tasks, prepared.tasks, strict=True):
        if task.columns:
            write_whole(columns_file(folder, planned), task.columns.model_dump_json())
    for (number, spec), data in prepared.data.items():
        path = geometry_file(folder, prepared.plan.tasks[number], spec)
        write_whole(path, cache_file(data.geometry).read_bytes())
    copies = {weights_file(folder, spec): data.weights for (_, spec), data in prepared.data.items()}
    for copy, name in copies.items():
        if copy and name:
            write_whole(copy, cache_file(name).read_bytes())
