"""`evaluate`."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from sweeps.terminal.console import console
from sweeps.terminal.summary import columns, show
from uda_core.datasets.label_files import refuse_to_replace_labels
from uda_core.errors import InputError
from uda_core.export.card import ORACLE_WARNING
from uda_core.export.folder import DESCRIPTION
from uda_core.export.model import Model
from uda_core.files import read_text, write_whole
from uda_core.markdown import markdown_text
from uda_core.selection.accuracy import accuracy_of
from uda_core.spreadsheets import csv_text
from uda_core.training.process import speed_up_process

_MOST_CLASSES_DRAWN = 20
Confusion = Counter[tuple[str, str]]


def show_accuracy(
    folder: Path, inputs: Path, labels: Path | None, out: Path | None, *, trust_code: bool
) -> None:
    if out and (out.suffix.lower() != ".csv" or out.is_dir()):
        raise InputError(f"--out should name a .csv file, not {out}")
    if out and out.resolve() in [each.resolve() for each in (inputs, labels) if each]:
        raise InputError(f"--out would overwrite {out}, which is an input")
    if out:
        refuse_to_replace_labels(out)
    speed_up_process()
    model = Model(folder, trust_code=trust_code)
    found = model.evaluate(inputs, labels)
    if not found.accuracy:
        more = f"uda-sweep label OUT --random --rows {found.labelled + 100}"
        raise InputError(f"{found} `{more}` lists others.")
    console.print(str(found), style="bold")
    _add_to_description(folder.expanduser() / DESCRIPTION, f"On {inputs.name}: {found}")
    if model.card.origin.oracle:
        console.print(ORACLE_WARNING, style="yellow")
    others = "other " if found.apart else ""
    console.print(
        f"The {others}labelled rows are taken for a random sample. By class, they give:\n", style="dim"
    )

    seen = {name for pair in found.confusion for name in pair}
    names = [*(name for name in model.classes if name in seen), *seen.difference(model.classes)]
    header = ("class", "rows", "right", "95% interval", "most often mistaken for")
    show(columns(_by_class(found.confusion, names), header, numbers=(1, 2, 3)))
    matrix = [[true, *(found.confusion[true, guess] for guess in names)] for true in names]
    if out:
        write_whole(out, csv_text([["true class", *names], *matrix]))
        console.print(f"\nThe confusion matrix is in {out}")
    elif len(names) > _MOST_CLASSES_DRAWN:
        console.print("\nThe confusion matrix is too large to show; --out FILE.csv writes it.")
    else:
        console.print("\nConfusion matrix: a row for each true class, and a column for each predicted one")
        places = range(1, len(names) + 1)
        rows = [
            [f"{place}. {name}", *(str(count or ".") for count in counts)]
            for place, (name, *counts) in enumerate(matrix, start=1)
        ]
        show(columns(rows, ["", *map(str, places)], numbers=places))


def _add_to_description(path: Path, result: str) -> None:
    # The model may be read-only, or older than descriptions.
    with suppress(OSError, InputError):
        if (line := f"- {markdown_text(result)}\n") not in (text := read_text(path)):
            write_whole(path, text + line)
            console.print(f"Added to {path}", style="dim")


def _by_class(confusion: Confusion, names: list[str]) -> list[tuple[str, ...]]:
    guesses: dict[str, Counter[str]] = {name: Counter() for name in names}
    for (true, guess), count in confusion.items():
        guesses[true][guess] = count
    rows: list[tuple[str, ...]] = []
    for name, counts in guesses.items():
        if counts:
            right = accuracy_of(counts[name], counts.total())
            mistake = next((other for other, _ in counts.most_common(2) if other != name), "")
            interval = f"{right.low:.0%} to {right.high:.0%}"
            rows.append((name, f"{counts.total():,}", f"{right.mean:.0%}", interval, mistake))
    return rows
