"""A table as Markdown and LaTeX. Names that users chose stay text in each."""

import re
from collections.abc import Iterable

from sweeps.reports.tables import ARM, DAGGER, TICK, TableColumn, TextRow, TextTable
from uda_core.markdown import markdown_text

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


def as_markdown(table: TextTable) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    def row_line(row: TextRow) -> str:
        return line(markdown_text(row.get(column, "")) for column in table.columns)

    lines = [
        line(markdown_text(column.title) for column in table.columns),
        line("--:" if column.is_number else "---" for column in table.columns),
        *map(row_line, table.rows),
    ]
    if table.printed_rows:
        lines.append(line(f"*{table.printed_title}*" if column == ARM else "" for column in table.columns))
        lines += map(row_line, table.printed_rows)
    body = "\n".join(lines)
    return f"**{markdown_text(table.title)}**\n\n{body}\n\n{' '.join(map(markdown_text, table.notes))}\n"


def _latex_text(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in " ".join(text.split()))
    return re.sub(r"-(?=-)", "-{}", escaped)


def as_latex(table: TextTable) -> str:
    """Needs the booktabs and adjustbox packages."""

    def cell(row: TextRow, column: TableColumn) -> str:
        text = _latex_text(row.get(column, ""))
        return text.replace("-", "$-$") if column.is_number else text

    def line(row: TextRow) -> str:
        return " & ".join(cell(row, column) for column in table.columns) + r" \\"

    header = " & ".join(_latex_text(column.title) for column in table.columns) + r" \\"
    width = len(table.columns)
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
        *(r"\toprule", header, r"\midrule", *map(line, table.rows)),
        *([*printed, *map(line, table.printed_rows)] if table.printed_rows else []),
        *(r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table*}"),
    ]
    return "\n".join(lines) + "\n"
