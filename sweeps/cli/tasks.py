"""Which of a sweep's tasks a command is about, and what their files are called."""

import re
from collections.abc import Sequence

from sweeps.spaces.definition import PlannedTask
from uda_core.datasets.task import written_tasks
from uda_core.errors import InputError, some_of, unknown
from uda_core.files import digest

# Room is left for a file's prefix and ending.
_LONGEST_NAME = 200


def task_numbers(tasks: Sequence[PlannedTask], written: str | None) -> list[int]:
    numbers = list(range(len(tasks)))
    if not written:
        return numbers
    known = {name.lower(): number for number in numbers for name in (tasks[number].name, tasks[number].short)}
    known |= {tasks[number].name: number for number in numbers}
    sides = [side for task in tasks for side in task.name.split("->")]
    names = [f"{'+'.join(sources)}->{target}" for sources, target in written_tasks(written, sides)]
    names = [name if name in known else name.lower() for name in names]
    if strange := [name for name in names if name not in known]:
        raise unknown("task", strange[0], [task.name for task in tasks])
    return list(dict.fromkeys(known[name] for name in names))


def one_task(tasks: Sequence[PlannedTask], written: str | None) -> int:
    first, *others = task_numbers(tasks, written)
    if others:
        names = [task.name.replace("->", ":") for task in tasks]
        raise InputError(f"labels are for one task; give --tasks with one of {some_of(names)}")
    return first


def file_name(task: PlannedTask, tasks: Sequence[PlannedTask]) -> str:
    """`SOURCE-TARGET`. If that is too long for a folder or is another task's too, its start and a hash."""

    def usual(each: PlannedTask) -> str:
        return re.sub(r"[^\w.-]+", "_", each.name.replace("->", "-"))

    name = usual(task)
    # Some disks ignore case.
    is_shared = sum(usual(each).casefold() == name.casefold() for each in tasks) > 1
    if is_shared or len(name.encode()) > _LONGEST_NAME:
        return f"{name[: _LONGEST_NAME // 4 - 9]}-{digest(task.name)[:8]}"
    return name
