import csv
import shutil
import subprocess
from itertools import pairwise
from statistics import fmean, stdev

import pytest
from markdown_it import MarkdownIt
from pyarrow import parquet

from sweeps.reports import outputs
from sweeps.reports.comparison import Comparison
from sweeps.reports.results import Results
from sweeps.reports.tables import ARM, arm_table, figure_column
from tests.support.images import write_classes, write_domains
from tests.support.layouts import write_benchmark
from tests.support.simulation import DIVERGES, GAMMA_SEARCH, RAISES, simulate, simulated

ARMS = [
    {"name": name, "set": {"gamma": gamma}}
    for name, gamma in (("base", 4), ("good", 6), ("bad", 2), ("same", 4.1))
]
GRID = {"method": "mdd", "arms": ARMS, "tasks": "dark:light,light:dark"}
AWKWARD = ["=SUM(A1)", "[a](b) <i>c</i> | *d*", r"50% \input{x} $y_1^2$ #1 & ~ --", "_γ_ é"]


def by_gamma(run, step):
    noise = [0, 1, -1][(run.seed + (run.settings["gamma"] == 4.1)) % 3] / 36
    return round(run.settings["gamma"]) / 9 + noise + (run.seed == 1 and run.settings["gamma"] != 4) / 36


def table_of(record):
    return arm_table(Comparison(Results(record)))


@pytest.fixture(autouse=True)
def without_the_page(monkeypatch):
    monkeypatch.setattr(outputs, "write_report", lambda _: None)


def csv_rows(record):
    outputs.write_outputs(record)
    with (record.folder / "tables/arms.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def texts(table, rows):
    return [[row.get(column, "") for column in table.columns] for row in rows]


def test_cells_and_verdicts_follow_the_runs(tmp_path, shapes):
    record = simulate(tmp_path, shapes, GRID, by_gamma)
    rows = csv_rows(record)
    assert [row["verdict"] for row in rows] == ["reference", "better", "worse", "cannot tell"]
    runs = parquet.read_table(tmp_path / "results.parquet").to_pylist()
    for row, shown in zip(rows, table_of(record).rows, strict=True):
        own = [run for run in runs if run["arm"] == row["arm"]]
        first_task = [run["target_accuracy"] for run in own if run["task"] == "dark->light"]
        assert shown[figure_column("dark->light")] == f"{fmean(first_task):.1f} ± {stdev(first_task):.1f}"
        assert float(row["avg mean"]) == pytest.approx(fmean(run["target_accuracy"] for run in own))
        assert row["protocol"] == "folder, lenet from scratch, tuned recipe"


def test_an_arm_may_name_what_it_is_compared_with(tmp_path, shapes):
    arms = [*ARMS[:1], ARMS[2] | {"against": "base"}, ARMS[1], ARMS[3] | {"against": "good"}]
    rows = csv_rows(simulate(tmp_path, shapes, GRID | {"arms": arms}, by_gamma))
    assert [row["verdict"] for row in rows] == ["reference", "worse", "reference", "worse"]
    rows = csv_rows(simulate(tmp_path, shapes, GRID | {"arms": arms, "reference": "base"}, by_gamma))
    assert [row["verdict"] for row in rows] == ["reference", "worse", "better", "worse"]


def test_a_table_names_its_run_length_and_what_was_changed_for_all_arms(tmp_path, shapes):
    record = simulate(tmp_path, shapes, GRID | {"set": {"lr": 0.5}, "seeds": 1}, by_gamma)
    assert "Runs of 40 steps, with lr=0.5 in place of the recipe's." in table_of(record).notes


def test_one_seed_gives_differences_and_no_verdict(tmp_path, shapes):
    rows = csv_rows(simulate(tmp_path, shapes, GRID | {"seeds": 1}, by_gamma))
    assert [(row["verdict"], row["low"], bool(row["difference"])) for row in rows[1:]] == [("", "", True)] * 3


def test_the_seeds_that_chose_a_winner_give_no_verdict(tmp_path, shapes):
    space = GAMMA_SEARCH | {"samples": 3, "seeds": 3}
    assert [row["verdict"] for row in csv_rows(simulate(tmp_path, shapes, space))] == ["reference", "", ""]
    rerun = csv_rows(simulate(tmp_path, shapes, space | {"seeds": 5}))
    assert [(row["verdict"], row["seeds"]) for row in rerun[1:]] == [("better", "2")] * 2


def test_without_target_labels_nothing_is_called_better(tmp_path):
    data = write_domains(tmp_path / "data", ["dark"])
    write_classes(data / "light", "light", classes=[""])
    record = simulate(tmp_path / "out", data, GRID | {"tasks": "dark:light"}, by_gamma)
    assert [row["verdict"] for row in csv_rows(record)] == [
        "reference",
        "higher score",
        "lower score",
        "cannot tell",
    ]
    assert "accuracy" not in (tmp_path / "out/tables/arms.md").read_text()


def test_a_run_that_did_not_finish_shows_in_its_cell_and_in_no_mean(tmp_path, shapes):
    def troubled(run, step):
        trouble = {6: DIVERGES, 2: RAISES}.get(run.settings["gamma"])
        return trouble if trouble and run.seed == 0 and run.task.name == "dark->light" and step > 20 else 0.5

    with simulated(tmp_path, shapes, GRID, troubled) as simulation:
        simulation.run(most_commits=23)
    table = table_of(simulation.record)
    assert [row[1:] for row in texts(table, table.rows[1:])] == [
        ["1 diverged", "50.0 ± 0.0", "1 diverged", "", "incomplete"],
        ["1 failed", "50.0 ± 0.0", "1 failed", "", "incomplete"],
        ["50.0 ± 0.0", "1 missing", "1 missing", "", "incomplete"],
    ]


def test_the_papers_figures_stand_beside_ours_only_on_their_dataset(tmp_path, shapes, monkeypatch):
    write_benchmark(tmp_path / "data", "office31")
    space = {"method": "dada", "paper": {"name": "dada", "table": 6}, "arms": [{"name": "m=4"}], "seeds": 1}
    assert not table_of(simulate(tmp_path / "own", shapes, space)).printed_rows

    record = simulate(tmp_path / "two", "office31", space | {"tasks": "A:W,D:A"}, data_root=tmp_path / "data")
    table = table_of(record)
    assert texts(table, table.printed_rows) == [["m=4", "94.2", "76.3", ""]], (
        "an average of other tasks is not shown"
    )
    assert table.printed_title.endswith("†")
    assert "lenet from scratch; the tuned recipe" in table.notes[-1]
    assert "the official set has 2,817" in table.notes[-1]


def test_methods_that_are_not_implemented_are_quoted_and_marked_in_every_format(tmp_path, shapes):
    write_benchmark(tmp_path / "data", "office31")
    arms = [{"name": "DADA"}, {"name": "mine", "paper_row": "TAT", "set": {"m": 2}}]
    space = {"method": "dada", "paper": {"name": "dada", "table": 3}, "arms": arms, "seeds": 1}
    assert "quoted" not in str(table_of(simulate(tmp_path / "own", shapes, space)))

    record = simulate(tmp_path / "two", "office31", space | {"tasks": "A:W,D:A"}, data_root=tmp_path / "data")
    table, quoted = table_of(record), ["ETD (quoted)", "DMRL (quoted)", "GSP (quoted)"]
    assert [row[ARM] for row in table.rows] == ["DADA", "mine"]
    assert [row[ARM] for row in table.printed_rows] == ["DADA", "mine", *quoted]
    assert texts(table, table.printed_rows)[2] == ["ETD (quoted)", "92.1", "71.0", "", "", ""]
    assert any("(quoted)" in note and "not implemented" in note for note in table.notes)

    rows = csv_rows(record)
    assert [row["arm"] for row in rows[2:]] == quoted
    assert {column: value for column, value in rows[2].items() if value} == {
        "arm": "ETD (quoted)",
        "A->W paper": "92.1",
        "D->A paper": "71.0",
        "verdict": "quoted",
        "measure": rows[0]["measure"],
        "paper's protocol": "differs",
    }
    for name in ("arms.md", "arms.tex"):
        text = (record.folder / "tables" / name).read_text()
        assert text.index("As printed") < text.index("ETD (quoted)")


def test_a_quoted_row_without_figures_for_the_tasks_is_left_out(tmp_path):
    write_benchmark(tmp_path / "data", "digits")
    space = {"method": "dada", "paper": {"name": "dada", "table": 4}, "arms": [{"name": "DADA"}], "seeds": 1}
    record = simulate(
        tmp_path / "out", "digits", space | {"tasks": "usps:mnist"}, data_root=tmp_path / "data"
    )
    printed = texts(table := table_of(record), table.printed_rows)
    assert all(len(row) == 2 and row[1] for row in printed)
    assert ["CyCADA (quoted)", "96.5"] in printed
    assert "PixelDA (quoted)" not in [row[0] for row in printed]


def test_visda_is_reported_by_class_with_the_mean_over_classes(tmp_path):
    write_benchmark(tmp_path / "data", "visda2017", per_class=4)
    for extra in sorted(next((tmp_path / "data").glob("**/validation/bus")).iterdir())[1:]:
        extra.unlink()
    space = {
        "method": "dada",
        "tasks": None,
        "paper": {"name": "dada", "table": 2},
        "arms": [{"name": "DADA"}],
        "seeds": 1,
    }
    row, *_ = csv_rows(
        simulate(tmp_path / "out", "visda2017", space, lambda *_: 0.5, data_root=tmp_path / "data")
    )
    by_class = [float(value) for name, value in row.items() if name.endswith(" mean") and name != "avg mean"]
    assert len(by_class) == 12
    assert float(row["avg mean"]) == pytest.approx(fmean(by_class))
    assert float(row["avg mean"]) != pytest.approx(100 * 22 / 45), "the share of all rows"
    assert (row["skateboard paper"], row["avg paper"]) == ("82.3", "80.9")


@pytest.fixture
def awkward(tmp_path):
    data = write_domains(tmp_path / "data", ["a_b&c", "+d%"])
    arms = [arm | {"name": name, "ticks": ["x^2"]} for arm, name in zip(ARMS, AWKWARD, strict=True)]
    return simulate(
        tmp_path / "out",
        data,
        GRID | {"arms": arms, "ticks": ["x^2"], "tasks": None},
        by_gamma,
        name="my_space",
    )


def test_names_stay_text_in_spreadsheets_and_markdown(awkward):
    rows = csv_rows(awkward)
    assert [row["arm"] for row in rows] == ["'=SUM(A1)", *AWKWARD[1:]]
    assert "'+d%->a_b&c mean" in rows[0]
    assert float(rows[2]["difference"]) < 0

    tokens = MarkdownIt("commonmark").enable("table").parse((awkward.folder / "tables/arms.md").read_text())
    cells = [token.children for before, token in pairwise(tokens) if before.type == "td_open"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    assert set(AWKWARD) <= {"".join(child.content for child in cell) for cell in cells}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_the_latex_compiles(awkward):
    outputs.write_outputs(awkward)
    document = (
        r"\documentclass{article}\usepackage{booktabs,adjustbox}\begin{document}\input{arms}\end{document}"
    )
    (awkward.folder / "tables/paper.tex").write_text(document)
    compiled = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"],
        cwd=awkward.folder / "tables",
        capture_output=True,
    )
    assert compiled.returncode == 0, compiled.stdout.decode()
    assert b"Overfull" not in compiled.stdout
