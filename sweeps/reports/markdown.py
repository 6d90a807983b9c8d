"""A table as Markdown."""

from collections.abc import Iterable

from sweeps.reports.tables import ARM, TextRow, TextTable
from uda_core.markdown import markdown_text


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
