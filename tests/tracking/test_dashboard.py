import json
import re
from collections import defaultdict
from statistics import fmean

import pytest

from tests.support.commands import TINY, uda_sweep
from tests.support.images import picture, write_domains
from tests.support.simulation import simulate
from tests.tracking.reading import table

GRID = """
method: mdd
seeds: 2
arms:
  - {name: "plain <b>|", method: source_only}
  - {name: adapted}
"""


def layout(service):
    (view,) = service.views
    return json.loads(view["spec"])["section"]


def panels(service, kind=None):
    every = (
        panel for section in layout(service)["panelBankConfig"]["sections"] for panel in section["panels"]
    )
    return [panel["config"] for panel in every if kind in (None, panel["viewType"])]


def config_value(run, path):
    """`params.value.lr` is W&B's way to write config["params"]["lr"]."""
    value = run.config
    for name in path.split("."):
        value = value if name == "value" else value.get(name)
    return value


def assert_panels_name_logged_keys(service):
    runs = service.runs("lab").values()
    logged = {name for run in runs for row in run.history for name in row}
    summarised = {name for run in runs for name in run.summary}
    configured = lambda path: any(config_value(run, path) is not None for run in runs)  # noqa: E731
    lines, bars = panels(service, "Run History Line Plot"), panels(service, "Bar Chart")
    parallels, texts = panels(service, "Parallel Coordinates Plot"), panels(service, "Markdown Panel")
    assert lines and bars
    assert len(lines + bars + parallels + texts) == len(panels(service))

    assert {name for panel in lines for name in (panel["xAxis"], *panel["metrics"])} <= logged
    assert {name for panel in bars for name in panel["metrics"]} <= summarised
    assert all(configured(panel["groupBy"]) for panel in lines + bars)
    for column in (column for panel in parallels for column in panel["columns"]):
        place, name = column["accessor"].split(":")
        assert configured(name) if place == "config" else name in summarised

    (shown,) = layout(service)["runSets"]
    assert all(configured(key["name"]) for key in (*shown["grouping"], shown["sort"]["keys"][0]["key"]))
    (only,) = shown["filters"]["filters"]
    assert only["key"] == {"section": "run", "name": "group"}
    assert {run.fields["groupName"] for run in runs} == {only["value"]}


def test_a_search(search, service):
    assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    assert_panels_name_logged_keys(service)
    (parallel,) = panels(service, "Parallel Coordinates Plot")
    assert "config:params.value.lr" in [column["accessor"] for column in parallel["columns"]]
    candidates = defaultdict(set)
    for run in service.runs("lab").values():
        candidates[run.config["series"]].add(run.config["candidate"])
    assert all(len(averaged) == 1 for averaged in candidates.values())
    assert any("winner" in series for series in candidates)


def test_a_grid_shows_each_task_by_itself_and_the_table(shapes, service, tmp_path):
    space, out = tmp_path / "grid+.yaml", tmp_path / "out"
    space.write_text(GRID)
    assert (
        uda_sweep("run", "--space", space, "--dataset", shapes, *TINY, "--out", out, "--wandb", "lab").status
        == 0
    )
    assert_panels_name_logged_keys(service)
    assert [panel["value"] for panel in panels(service, "Markdown Panel")] == [
        (out / "tables/arms.md").read_text()
    ]

    sections = {
        section["name"]: section["panels"] for section in layout(service)["panelBankConfig"]["sections"]
    }
    for task in ("dark->light", "light->dark"):
        accuracy, _, final = (panel["config"] for panel in sections[task])
        assert (accuracy["groupAgg"], accuracy["groupArea"]) == ("mean", "stddev")
        (curve,), (bar,) = accuracy["metrics"], final["metrics"]
        drawn = [run for run in service.runs("lab").values() if curve in run.history[-1]]
        assert [run.config["task"] for run in drawn] == [task] * 4
        for arm in ("plain <b>|", "adapted"):
            rows = [row for row in table(out, "results") if (row["arm"], row["task"]) == (arm, task)]
            expected = pytest.approx(fmean(row["target_accuracy"] for row in rows))
            assert fmean(run.summary[bar] for run in drawn if run.config["series"] == arm) == expected
            assert fmean(run.history[-1][curve] for run in drawn if run.config["series"] == arm) == expected


def test_without_target_labels_there_are_only_scores(service, tmp_path):
    data = write_domains(tmp_path / "data", ["dark"])
    (data / "wild é").mkdir()
    for number in range(12):
        picture(number % 3, "wild", number).save(data / "wild é" / f"{number}.png")
    train = ("train", "--method", "mdd", "--dataset", data, *TINY)
    assert uda_sweep(*train, "--out", tmp_path / "out", "--wandb", "lab").status == 0
    assert_panels_name_logged_keys(service)
    assert not re.search("[Tt]arget.accuracy", service.views[0]["spec"])


def test_a_view_that_the_client_cannot_read_is_replaced_and_not_doubled(search, service):
    assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    spec = json.loads(service.views[0]["spec"])
    spec["section"]["runSets"] = "not a list"
    service.views[0]["spec"] = json.dumps(spec)
    assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    assert_panels_name_logged_keys(service)


def test_a_large_sweep_has_exact_means_and_is_listed_over_several_pages(shapes, service, tmp_path):
    space = {"method": "mdd", "seeds": 102, "grid": {"gamma": [2, 4]}, "evaluations": 1}
    record = simulate(
        tmp_path / "out", shapes, space, lambda run, _: (run.seed % 7 + run.settings["gamma"]) / 36
    )
    assert uda_sweep("publish", record.folder, "--wandb", "lab").status == 0
    assert_panels_name_logged_keys(service)
    for bar in panels(service, "Bar Chart"):
        (key,) = bar["metrics"]
        drawn = {
            run.config["series"]: run.summary[key]
            for run in service.runs("lab").values()
            if key in run.summary
        }
        expected = {
            f"means of gamma={each}": fmean(seed % 7 + each for seed in range(102)) / 0.36 for each in (2, 4)
        }
        assert drawn == pytest.approx(expected)
    assert layout(service)["runSets"][0]["sort"]["keys"][0]["key"]["name"] == "is_means.value"

    service.requests.clear()
    assert uda_sweep("publish", record.folder, "--wandb", "lab").status == 0
    assert len(service.received("Runs")) == 2 and not service.received("UpsertBucket")
