"""`spaces`, `methods` and `check`."""

import textwrap
from dataclasses import asdict
from typing import get_args

from sweeps.reports.standings import brief
from sweeps.spaces.definition import Axis
from sweeps.spaces.loading import find_space, load_space, shipped_spaces
from sweeps.spaces.schema import Options
from sweeps.terminal.console import console
from sweeps.terminal.summary import columns, show


def show_spaces(name: str | None) -> None:
    if name:
        path = find_space(name)
        load_space(path)
        console.print(path.read_text(encoding="utf-8"), end="")
        return
    spaces = {name: load_space(path) for name, path in shipped_spaces().items()}
    rows = [(name, space.dataset, space.description) for name, space in spaces.items()]
    show(columns(rows, ("space", "dataset", "")))


def show_methods(name: str | None) -> None:
    from inspect import getmodule

    from uda_core.addons.registry import run_settings_class
    from uda_core.methods.registry import METHODS, find_method

    if not name:
        titles = [(name, str(getmodule(method).__doc__).splitlines()[0]) for name, method in METHODS.items()]
        show(columns(titles, ("method", "")))
        console.print("\n`uda-sweep methods NAME` lists a method's settings. These apply to a whole sweep:\n")
        options = [
            (key, str(field.default), field.description or "") for key, field in Options.model_fields.items()
        ]
        show(columns(options, ("option", "default", "")))
        return
    settings = run_settings_class(find_method(name).load())
    rows = []
    for key, field in settings.model_fields.items():
        search = settings.search_range(key)
        values = Axis(**asdict(search)) if search else ", ".join(get_args(field.annotation))
        rows.append((key, brief(field.default), str(values), field.description or ""))
    show(columns(rows, ("setting", "published", "search range or choices", "")))
    console.print("\nA recipe may replace these defaults for a dataset or a backbone mode.")


def show_contract(method: str) -> bool:
    """True if the method keeps it."""
    from uda_core.contract.checks import breaches
    from uda_core.training.process import configure_process

    configure_process(threads=1)
    kept = True
    for title, breach in breaches(method):
        console.print(f"{'FAILED' if breach else 'ok':8}{title}", style="red" if breach else None)
        if breach:
            console.print(textwrap.indent(breach, 8 * " "))
            kept = False
    return kept
