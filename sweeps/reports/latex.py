"""A table as LaTeX that is ready to paste. Names that users chose stay text, and never stop pdflatex."""

import re
import unicodedata

from sweeps.reports.tables import ARM, DAGGER, TICK, TableColumn, TextRow, TextTable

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
_SYMBOLS = (
    "≥geq ≤leq ≠neq ≈approx ×times ·cdot ÷div ∞infty ←leftarrow ↔leftrightarrow ↑uparrow ↓downarrow ∈in ∑sum "
    "∇nabla ∂partial ℓell µmu ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega"  # noqa: RUF001
)
_LATEX |= {each[0]: f"$\\{each[1:]}$" for each in _SYMBOLS.split()} | {"−": "$-$", "–": "--", "—": "---"}
_LATEX |= {raised: f"$^{digit}$" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
_LATEX |= {lowered: f"$_{digit}$" for digit, lowered in enumerate("₀₁₂₃₄₅₆₇₈₉")}
# What pdflatex's default fonts have: ASCII, these letters and marks, and these accents over ASCII.
_BUILT_IN = re.compile(r"[ -~ßæÆœŒøØłŁ°§£]|[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")


def _character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    if character in "\u2018\u2019“”…" or (
        character < "\u017f" and _BUILT_IN.fullmatch(unicodedata.normalize("NFD", character))
    ):
        return character
    # XeLaTeX and LuaLaTeX can set it, given a font.
    code = f"{{[}}U+{ord(character):04X}{{]}}"
    return rf"{{\ifdefined\Umathcode {character}\else{code}\fi}}" if character.isprintable() else code


def _text(text: str) -> str:
    unjoined = re.sub(
        r"-(?=-)", "-\0", " ".join(unicodedata.normalize("NFC", text.replace("\0", "")).split())
    )
    return "".join("{}" if each == "\0" else _character(each) for each in unjoined)


def _cell(text: str, column: TableColumn, *, is_best: bool) -> str:
    if not column.is_number:
        return _text(text)
    figure, space, spread = _text(text).replace("-", "$-$").partition(" ")
    return (rf"\textbf{{{figure}}}" if is_best else figure) + space + spread


def _line(table: TextTable, row: TextRow, place: int | None = None) -> str:
    """`place` is the row's among our own."""
    cells = {
        each: _cell(row.get(each, ""), each, is_best=(place, each) in table.best) for each in table.columns
    }
    if place is not None and table.latex_names and (name := table.latex_names[place]):
        cells[ARM] = f"{{{name}}}"
    return " & ".join(cells.values()) + r" \\"


def as_latex(table: TextTable, label: str) -> str:
    """Needs the booktabs and adjustbox packages."""
    width, body = len(table.columns), []
    for place, row in enumerate(table.rows):
        if place and table.groups and table.groups[place] != table.groups[place - 1]:
            body.append(r"\midrule")
        body.append(_line(table, row, place))
    if table.printed_rows:
        body += [r"\midrule", rf"\multicolumn{{{width}}}{{l}}{{\emph{{{_text(table.printed_title)}}}}} \\"]
        body += [_line(table, row) for row in table.printed_rows]
    label = re.sub(r"[^A-Za-z0-9_-]+", "-", label)
    notes = " ".join([f"{table.title}.", *table.notes])
    bold = " The best in each column is bold." if table.best else ""
    stop = "." if bold and not table.caption.rstrip().endswith((".", "?", "!")) else ""
    lines = [
        r"% Needs \usepackage{booktabs,adjustbox}",
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{_text(table.caption + stop + bold)}}}",
        rf"\label{{tab:{label}}}",
        r"\smallskip\setlength{\tabcolsep}{4pt}",
        r"\begin{adjustbox}{max width=\textwidth}",
        rf"\begin{{tabular}}{{l{'c' * (width - 1)}}}",
        r"\toprule",
        " & ".join("" if each == ARM else _text(each.title) for each in table.columns) + r" \\",
        *(r"\midrule", *body, r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}"),
        rf"\par\smallskip{{\footnotesize\raggedright {_text(notes)}\par}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"
