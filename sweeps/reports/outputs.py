"""Everything that is derived from a record. It can be deleted and made again."""

from sweeps.record.store import Record
from sweeps.reports.comparison import Comparison
from sweeps.reports.formats import as_latex, as_markdown
from sweeps.reports.numbers import arm_numbers
from sweeps.reports.page import write_report
from sweeps.reports.results import Results
from sweeps.reports.searches import write_studies
from sweeps.reports.tables import arm_table
from uda_core.files import write_whole
from uda_core.spreadsheets import csv_text


def write_outputs(record: Record) -> None:
    results = Results(record)
    results.write()
    comparison = Comparison(results)
    table = arm_table(comparison)
    texts = {"md": as_markdown(table), "tex": as_latex(table), "csv": csv_text(arm_numbers(comparison))}
    for suffix, text in texts.items():
        write_whole(record.folder / "tables" / f"arms.{suffix}", text)
    if record.plan.searched_arms:
        write_studies(record, record.folder / "optuna.journal")
    write_report(comparison)
