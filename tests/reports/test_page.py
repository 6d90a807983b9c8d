"""The HTML report, as a browser lays it out."""

import html
import json
import os
import re
import shutil
import subprocess
from itertools import permutations

import optuna
import pytest
from matplotlib.figure import Figure
from optuna.storages.journal import JournalFileBackend, JournalStorage
from pyarrow import parquet

from sweeps.record.store import Record
from sweeps.reports.charts.arms import learning_curves
from sweeps.reports.comparison import Comparison
from sweeps.reports.results import Results
from sweeps.reports.searches import SearchSummary
from tests.support.commands import TINY, uda_sweep
from tests.support.images import write_domains
from tests.support.simulation import GAMMA_SEARCH, simulate, simulated

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
ARM, CLASS, DOMAIN = "<script>alert(1)</script> $\\x^$", "<img src=x>&amp;", '<b>"far"'
MEASURE = """
<script>
onload = () => { document.body.textContent = JSON.stringify([...frames_].map(frame => {
  const page = frame.contentDocument, all = name => [...page.querySelectorAll(name)];
  all("details").forEach(part => part.open = true);
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    pictures: all("img").map(image => [image.naturalWidth, image.clientWidth]),
    headline: page.querySelector("h1").getBoundingClientRect().bottom,
    foreign: all("script, link, a, img:not([src^='data:'])").length,
    text: page.body.innerText,
  };
}))};
const frames_ = document.querySelectorAll("iframe");
</script>
"""


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    """A real search and a real grid, on data with awkward names."""
    folder = tmp_path_factory.mktemp("reports")
    data = write_domains(folder / "data", ["near", DOMAIN], classes=["plain", CLASS, "a" * 90])
    arms = [{"name": "base", "method": "source_only"}, {"name": ARM, "method": "dada"}]
    spaces = {
        "grid": {"arms": arms},
        "search": {"method": "dada", "samples": 8, "search": {"m": [1, 2], "lr": ""}},
    }
    for name, space in spaces.items():
        (folder / f"{name}.yaml").write_text(json.dumps(space))
        flags = ("--dataset", data, "--tasks", f"near:{DOMAIN}", *TINY, "--steps", 80, "--out", folder / name)
        finished = uda_sweep("run", "--space", folder / f"{name}.yaml", *flags, page=True)
        assert finished.status == 0, finished.output
    assert uda_sweep("report", folder / "grid", folder / "search", "--to", folder / "both.html").status == 0
    return folder


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_reports_fit_wide_and_narrow_screens_and_keep_names_as_text(sweeps, tmp_path):
    pages = [
        (page, width)
        for page in ("grid/report.html", "search/report.html", "both.html")
        for width in (1280, 360)
    ]
    frames = "".join(f'<iframe src="{page}" width="{width}" height="800"></iframe>' for page, width in pages)
    (sweeps / "frames.html").write_text(frames + MEASURE)
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--allow-file-access-from-files", "--dump-dom"]
    flags += [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    shown = subprocess.run(
        [CHROMIUM, *flags, (sweeps / "frames.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    measured = json.loads(html.unescape(re.search(r"<body>(.*)</body>", shown.stdout, re.DOTALL)[1]))

    for (page, width), seen in zip(pages, measured, strict=True):
        assert (seen["overflow"], seen["foreign"]) == (0, 0), (page, width)
        assert seen["headline"] < 300
        assert seen["pictures"]
        assert all(natural > 0 and 290 <= drawn <= width for natural, drawn in seen["pictures"])
        assert DOMAIN in seen["text"]
        assert (ARM in seen["text"]) == ("search" not in page)
        assert (CLASS in seen["text"]) == ("report" in page)


def test_every_figure_is_on_the_page_and_in_both_formats(sweeps):
    shared = {"curves-task0", "confusions", "features-before", "features-after"}
    of_search = {f"search0-{name}" for name in ("stopping", "score-accuracy", "importances", "m", "lr")}
    for name, expected in (("grid", shared | {"differences"}), ("search", shared | of_search)):
        for suffix, magic in (("png", b"\x89PNG"), ("pdf", b"%PDF")):
            files = list((sweeps / name / "figures").glob(f"*.{suffix}"))
            assert {path.stem for path in files} == expected
            assert all(path.read_bytes().startswith(magic) for path in files)
        assert (sweeps / name / "report.html").read_text().count("<img ") == len(expected)


def test_a_searchs_page_shows_its_leaders_on_the_fresh_seed(sweeps):
    listed = re.search(
        r"ran again on a fresh seed.*?</ol>", (sweeps / "search/report.html").read_text(), re.S
    )
    assert listed[0].count("<li>") == 2


def test_the_optuna_study_holds_every_candidate(sweeps):
    storage = JournalStorage(JournalFileBackend(str(sweeps / "search/optuna.journal")))
    trials = optuna.load_study(study_name="dada", storage=storage).trials
    candidates = [each for each in Record(sweeps / "search").candidates if each.point]
    assert [trial.params for trial in trials] == [each.point for each in candidates]
    assert {trial.state.name for trial in trials} == {"COMPLETE", "PRUNED"}


@pytest.mark.parametrize("commits", [0, 6])
def test_a_sweep_reports_while_it_runs(tmp_path, shapes, commits):
    with simulated(tmp_path, shapes, GAMMA_SEARCH) as simulation:
        simulation.run(most_commits=commits)
        assert uda_sweep("report", tmp_path, page=True).status == 0
    assert ("leads so far" if commits else "Nothing has been scored") in (
        tmp_path / "report.html"
    ).read_text()
    assert "pruned" not in parquet.read_table(tmp_path / "results.parquet")["status"].to_pylist()


def test_importances_savings_and_regret(tmp_path, shapes, monkeypatch):
    # Simulated runs have no logits to show.
    monkeypatch.setattr("sweeps.terminal.summary.answered_tasks", lambda _: [])
    record = simulate(tmp_path, shapes, {"method": "emixnet", "search": ["gamma", "alpha"], "samples": 20})
    search = SearchSummary(Results(record), record.plan.arms[0])
    assert search.importances()["gamma"] > 0.8
    low, high = map(float, re.match(r"gamma matters: (\S+) (?:to (\S+) cannot)", search.answer[0]).groups())
    assert 1 < low <= 3 <= high < 16 and search.answer[0] in uda_sweep("status", tmp_path).output
    assert search.steps_in_full == (20 + 2) * 40
    assert (
        search.steps_trained == sum(run.step for key, run in record.runs.items() if key.candidate > 1) < 600
    )
    assert search.regret().points == 0

    record.outcome.winners["emixnet"] = 0  # Source-only, which is right on a tenth of the rows.
    misled = SearchSummary(Results(record), record.plan.arms[0]).regret()
    assert misled.points == pytest.approx(search.winner.accuracy - 100 * 4 / 36)


def test_the_curves_of_many_tasks_are_drawn_once_as_their_mean(tmp_path):
    domains = write_domains(tmp_path / "data", list("abcde"))
    tasks = ",".join(f"{source}:{target}" for source, target in permutations("abcde", 2))

    def better_from_a(run, step):
        return step / 40 * (1 if run.task.name.startswith("a") else 0.5)

    space = {"method": "mdd", "tasks": tasks, "seeds": 2, "steps": 40, "evaluations": 2}
    (chart,) = learning_curves(Comparison(Results(simulate(tmp_path / "out", domains, space, better_from_a))))
    chart.draw(axes := Figure().add_subplot())
    assert axes.lines[0].get_xydata().ravel().tolist() == pytest.approx([20, 30, 40, 60])
