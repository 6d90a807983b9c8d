"""A table as Markdown, CSV and LaTeX. Names that users chose stay text in each."""

import re

from sweeps.reports.comparison import Comparison
from sweeps.reports.published import AVERAGE, printed_figure
from sweeps.reports.tables import COST_COLUMNS, DAGGER, QUOTED, TICK, TextTable, quoted_figures
from uda_core.spreadsheets import csv_text

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After \\ or a rule, these would be read as an option.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "→": r"$\rightarrow$",
    TICK: r"$\surd$",
    DAGGER: r"$^\dagger$",
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - "
    "pi rho varsigma sigma tau upsilon phi chi psi omega"
)
_LATEX |= {chr(0x3B1 + offset): f"$\\{name}$" for offset, name in enumerate(_GREEK.split()) if name != "-"}


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _markdown_text(text: str) -> str:
    # An underscore within a word is no markup, and arms' names are full of them.
    return re.sub(r"[\\`*<>|~&$#]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))


def as_markdown(table: TextTable) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    rule = ["--:" if position in table.number_columns else "---" for position in range(len(table.header))]
    header, *rows = ([_markdown_text(cell) for cell in row] for row in (table.header, *table.rows))
    if table.printed_rows:
        rows.append([f"*{table.printed_title}*", *[""] * (len(header) - 1)])
        rows += [[_markdown_text(cell) for cell in row] for row in table.printed_rows]
    body = "\n".join(map(line, (header, rule, *rows)))
    return f"**{_markdown_text(table.title)}**\n\n{body}\n\n{' '.join(map(_markdown_text, table.notes))}\n"


def _latex_text(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in _one_line(text))
    return re.sub(r"-(?=-)", "-{}", escaped)


def as_latex(table: TextTable) -> str:
    """Needs the booktabs and adjustbox packages."""

    def line(cells: list[str]) -> str:
        texts = [_latex_text(cell) for cell in cells]
        signed = [
            text.replace("-", "$-$") if position in table.number_columns else text
            for position, text in enumerate(texts)
        ]
        return " & ".join(texts if cells is table.header else signed) + r" \\"

    width = len(table.header)
    printed = [
        r"\midrule",
        rf"\multicolumn{{{width}}}{{l}}{{\emph{{{_latex_text(table.printed_title)}}}}} \\",
    ]
    lines = [
        r"% Needs \usepackage{booktabs,adjustbox}",
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{_latex_text(' '.join([table.title + '.', *table.notes]))}}}",
        r"\smallskip\setlength{\tabcolsep}{4pt}",
        r"\begin{adjustbox}{max width=\textwidth}",
        rf"\begin{{tabular}}{{l{'c' * (width - 1)}}}",
        *(r"\toprule", line(table.header), r"\midrule", *map(line, table.rows)),
        *([*printed, *map(line, table.printed_rows)] if table.printed_rows else []),
        *(r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table*}"),
    ]
    return "\n".join(lines) + "\n"


def as_csv(comparison: Comparison, table: TextTable) -> str:
    """The same layout with a column for each number, at full precision."""
    plan, shown = comparison.plan, comparison.plan.presentation
    header = ["arm", *shown.tick_columns]
    header += [
        f"{column} {part}" for column in (*comparison.columns, AVERAGE) for part in ("mean", "sd", "paper")
    ]
    header += [
        "difference",
        "low",
        "high",
        "verdict",
        "seeds",
        "problems",
        "measure",
        "protocol",
        "paper's protocol",
        *COST_COLUMNS * shown.ranked,
    ]
    same = "" if not table.printed_rows else "differs" if DAGGER in table.printed_title else "same"
    rows: list[list[object]] = [list(header)]
    for arm in comparison.arms:
        row: list[object] = [
            arm.name,
            *(tick in shown.ticks.get(arm.name, ()) for tick in shown.tick_columns),
        ]
        for column, cell in (*arm.cells.items(), (AVERAGE, arm.average)):
            row += [
                cell.mean,
                cell.deviation,
                printed_figure(plan, arm.name, column) if table.printed_rows else None,
            ]
        difference = comparison.difference(arm)
        row += [difference and difference.mean, *((difference and difference.interval) or (None, None))]
        problems = "; ".join(
            f"{column}: {', '.join(cell.problems)}" for column, cell in arm.cells.items() if cell.problems
        )
        measure = plan.metric if comparison.measures_accuracy else plan.score
        row += [comparison.verdict(arm), len(comparison.seeds), problems, measure, plan.protocol, same]
        rows.append([*row, *comparison.cost(arm) * shown.ranked])
    for name, figures in quoted_figures(comparison).items():
        row = [name, *[None] * len(shown.tick_columns)]
        row += [part for figure in figures for part in (None, None, figure)]
        rows.append([*row, None, None, None, QUOTED, None, None, plan.metric, None, same])
    return csv_text(rows)
