"""Crossed grids, LaTeX for a paper, and several sweeps in one table."""

import csv
import shutil
import subprocess

import pytest

from sweeps.reports import outputs
from sweeps.spaces.schema import Space
from tests.support.commands import uda_sweep
from tests.support.simulation import simulate, simulated
from uda_core.errors import InputError

GRID = {"method": "mdd", "grid": {"gamma": [2, 4], "proxy": [False, True], "method": ["mdd", "emixnet"]}}


def additive(run, step):
    """In 36ths, which are whole rows: 6 for the larger γ, 3 more with the proxy too, and a seed's own."""
    larger = run.settings["gamma"] == 4
    return (12 + 6 * larger + 3 * (larger and run.settings["proxy"]) + run.seed) / 36


@pytest.fixture(autouse=True)
def without_the_page(monkeypatch):
    monkeypatch.setattr(outputs, "write_report", lambda _: None)


def read_csv(path):
    return {row["arm"]: row for row in csv.DictReader(path.read_text().splitlines())}


def test_a_grid_crosses_settings_methods_backbones_and_listed_arms():
    arms = [{"name": "a", "set": {"lr": 1}}, {"name": "b", "against": "a"}]
    space = Space.parse(
        {"arms": arms, "grid": {"method": ["dan", "x/mine.py"], "backbone": ["lenet"], "m": [1]}}
    )
    assert [arm.name for arm in space.arms][:3] == [
        "a, dan, lenet, m=1",
        "a, mine, lenet, m=1",
        "b, dan, lenet, m=1",
    ]
    first, *_, last = space.arms
    assert (first.set, first.backbone, last.method) == ({"lr": 1, "m": 1}, "lenet", "x/mine.py")
    assert last.against == "a, mine, lenet, m=1"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"grid": {"gamma": 2}}, "list its values"),
        ({"grid": ["gamma"]}, "write it as"),
        ({"grid": {"gamma": [2, 2]}}, "same name"),
        ({"grid": {name: list(range(10)) for name in "abcdefghijkl"}}, "more than a space may have"),
        ({"grid": {"gamma": [2]}, "arms": [{"name": "a", "set": {"gamma": 1}}]}, "gamma is crossed"),
    ],
)
def test_a_bad_grid_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        Space.parse({"method": "mdd"} | keys)


def test_main_effects_and_two_way_tables_follow_the_runs(tmp_path, shapes):
    outputs.write_outputs(simulate(tmp_path, shapes, GRID, additive))
    effects = read_csv(tmp_path / "tables/effects.csv")
    found = {
        name: (float(row["difference"]), row["verdict"]) for name, row in effects.items() if row["against"]
    }
    assert found["gamma=4"] == (pytest.approx(100 * 7.5 / 36), "better")
    assert found["proxy=true"][0] == pytest.approx(100 * 1.5 / 36)
    assert found["method=emixnet"] == (0, "cannot tell")
    assert "| gamma=4 | 52.8 ± 2.8 | 61.1 ± 2.8 |" in (tmp_path / "tables/two_way_1.md").read_text()
    assert "Main effects" in uda_sweep("status", tmp_path).output


def test_more_values_extend_a_grid(tmp_path, shapes):
    words = (
        "run",
        "--space",
        tmp_path / "s.yaml",
        "--dataset",
        shapes,
        "--tasks",
        "dark:light",
        "--out",
        tmp_path / "out",
    )
    for values in ("[1, 2]", "[1, 2, 3]"):
        usual = "method: dan\nbackbone: lenet\nsteps: 2\nseeds: 1\n"
        (tmp_path / "s.yaml").write_text(f"{usual}grid: {{lr: [0.1, 0.2], mmd_weight: {values}}}")
        assert (finished := uda_sweep(*words)).status == 0, finished.output
    assert "Resuming from 8 steps" in finished.output
    assert list(read_csv(tmp_path / "out/tables/arms.csv"))[2] == "lr=0.1, mmd_weight=3"


def test_the_latex_is_ready_to_paste(tmp_path, shapes):
    arms = [
        {"name": "γ ≥ 2, Δ² 中 ą é 🙂", "set": {"gamma": 2}, "group": "a"},
        {"name": "four", "latex": r"$\gamma = 2^2$", "group": "b"},
        {"name": "with proxy", "set": {"proxy": True}, "group": "b"},
    ]
    space = {"method": "mdd", "arms": arms, "columns": ["avg"], "caption": "Margins & more."}
    outputs.write_outputs(simulate(tmp_path, shapes, space, additive, name="my space"))
    text = (tmp_path / "tables/arms.tex").read_text()
    assert r"\caption{Margins \& more. The best in each column is bold.}" in text
    assert r"\label{tab:my-space}" in text and "verdict &" not in text
    assert "\\midrule\n{$\\gamma = 2^2$} & 52.8 $\\pm$ 2.8 \\\\\nwith proxy & \\textbf{61.1} $\\pm$" in text
    if shutil.which("pdflatex"):
        document = (
            r"\documentclass{article}\usepackage{booktabs,adjustbox}"
            r"\begin{document}\input{arms}\end{document}"
        )
        (tmp_path / "tables/paper.tex").write_text(document)
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
        compiled = subprocess.run(
            command, cwd=tmp_path / "tables", capture_output=True, text=True, errors="replace"
        )
        assert compiled.returncode == 0, compiled.stdout


def test_sweeps_are_paired_by_seed_and_named_by_what_differs(tmp_path, shapes):
    simulate(tmp_path / "a", shapes, {"method": "mdd", "seeds": 3, "set": {"gamma": 2}}, additive)
    simulate(tmp_path / "b", shapes, {"method": "mdd", "seeds": 4}, additive)
    for ending in ("csv", "md", "tex"):
        assert (
            uda_sweep("report", tmp_path / "a", tmp_path / "b", "--to", tmp_path / f"both.{ending}").status
            == 0
        )
        assert "better" in (tmp_path / f"both.{ending}").read_text()
    row = read_csv(tmp_path / "both.csv")["mdd (gamma=4)"]
    assert (float(row["difference"]), row["against"]) == (pytest.approx(100 * 6 / 36), "mdd (gamma=2)")
    assert r"\label{tab:both}" in (tmp_path / "both.tex").read_text()
    assert "should end in" in uda_sweep("report", tmp_path / "a", "--to", tmp_path / "x.pdf").output


@pytest.mark.parametrize("ending", ["md", "html"])
def test_one_sweep_is_written_elsewhere_and_its_record_is_only_read(tmp_path, shapes, ending):
    with simulated(tmp_path / "a", shapes, GRID | {"seeds": 1}, additive) as simulation:
        simulation.run()
    files = sorted((tmp_path / "a").rglob("*"))
    assert (
        uda_sweep("report", tmp_path / "a", "--to", tmp_path / f"t.{ending}", "--columns", "avg").status == 0
    )
    assert "gamma=2, proxy=true, mdd" in (tmp_path / f"t.{ending}").read_text()
    assert sorted((tmp_path / "a").rglob("*")) == files
