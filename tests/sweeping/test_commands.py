import re
import shlex
import subprocess
import sys

import pytest
from pyarrow import parquet

from sweeps.execution import coordinator
from sweeps.record.store import Record
from sweeps.spaces.loading import shipped_spaces
from tests.support.commands import TINY, uda_sweep
from tests.support.simulation import GAMMA_SEARCH, simulated
from uda_core.methods.registry import METHODS


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--space emixnet_gama", "did you mean 'emixnet_gamma'"),
        ("--space mine.yaml", "there is no file mine.yaml"),
        ("--sampels 3", "--samples"),
        ("--samples many", "--samples"),
        ("--samples 0", "samples: should be greater than or equal to 1"),
        ("--max-concurrent 0", "--max-concurrent"),
        ("--dataset ofice31", "did you mean 'office31'"),
        ("--dataset ./nowhere", "there is no folder ./nowhere"),
        ("--dataset office31", "--data-root"),
        ("--dataset office31 --data-root nowhere", "the data root nowhere is not a folder"),
        ("--tasks mnist:optdigit", "did you mean 'optdigits'"),
        ("--tasks mnist", "SOURCE:TARGET"),
        ("--backbone resnet50.tv_in1", "did you mean 'resnet50.tv_in1k'"),
        ("--frozen", "no weights to freeze"),
        ("--recipe best", "'paper' or 'tuned'"),
        ("--set eta=1", "did you mean 'eta0'"),
        ("--set sede=1", "did you mean 'seed'"),
        ("--set alpha=7", "alpha: should be less than or equal to 1"),
        ("--set alpha", "KEY=VALUE"),
        ("--set samples=3", "--samples"),
        ("--set rungs=0.5,2", "rungs.1: should be less than 1"),
    ],
)
def test_bad_input_is_refused_in_one_line_and_leaves_nothing(tmp_path, flags, message):
    refused = uda_sweep("run", "--space", "emixnet_gamma", *flags.split())
    assert refused.status == 2
    (line,) = refused.output.splitlines()
    assert message in line
    assert not any(tmp_path.iterdir())


def test_a_dry_run_prints_the_plan_and_writes_nothing(tmp_path):
    finished = uda_sweep("run", "--space", "emixnet_gamma", "--dry-run", "--samples", 7)
    assert finished.status == 0
    for fact in ("mnist->optdigits", "gamma 1 to 16 (log)", "7 candidates", "tuned recipe"):
        assert fact in finished.output
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "command", ["run --help", "spaces", "status nowhere", "select nowhere", "label nowhere"]
)
def test_quick_commands_import_nothing_heavy(command):
    program = "from sweeps.cli.app import main; main()"
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", program, *command.split()], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "ray", "optuna", "wandb", "sklearn", "matplotlib", "scipy.stats"}


def test_listings_name_every_space_method_and_setting():
    assert all(name in uda_sweep("spaces").output for name in shipped_spaces())
    assert uda_sweep("spaces", "dada_table6").output == shipped_spaces()["dada_table6"].read_text()
    assert all(name in uda_sweep("methods").output for name in METHODS)
    assert all(
        name in uda_sweep("methods", "dada").output for name in METHODS["dada"].settings_class.model_fields
    )


def test_the_printed_command_reproduces_the_winner(tmp_path, shapes):
    flags = ("--dataset", shapes, *TINY, "--samples", 4, "--seeds", 2, "--set", "seed=5", "--out", "search")
    output = uda_sweep("run", "--space", "dada_search", *flags).output
    assert [
        line.split()[0]
        for line in output.splitlines()
        if line.rstrip().split()[3:4] and "%" in line.split()[3]
    ] == ["winner", "paper", "source-only", "winner", "2."]
    (command,) = [line for line in output.splitlines() if "uda-sweep train" in line]
    assert uda_sweep(*shlex.split(command)[1:], "--out", "again").status == 0

    def outcomes(folder, only=None):
        rows = parquet.read_table(tmp_path / folder / "results.parquet").to_pylist()
        return [
            (row["task"], row["seed"], row["score"], row["target_accuracy"])
            for row in rows
            if not only or (row[only] and row["seed"] != 5005)
        ]

    assert len(outcomes("again")) == 4
    assert outcomes("again") == outcomes("search", only="selected")


def test_status_of_an_unfinished_search_shows_leaders_and_how_to_resume(tmp_path, shapes):
    with simulated(tmp_path / "out", shapes, GAMMA_SEARCH) as simulation:
        simulation.run(most_commits=5)
        assert "It is running" in uda_sweep("status", "out").output
    output = uda_sweep("status", "out").output
    assert "To resume it:\n  uda-sweep run --out out" in output
    assert "gamma=" in output
    assert "winner" not in output


def test_a_long_run_is_committed_as_it_goes_with_the_same_result(tmp_path, shapes, monkeypatch):
    flags = ("train", "--method", "dada", "--dataset", shapes, "--tasks", "dark:light", *TINY)
    uda_sweep(*flags, "--out", "whole")
    monkeypatch.setattr(coordinator, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    uda_sweep(*flags, "--out", "pieces")
    (whole,), (pieces,) = (Record(tmp_path / name).runs.values() for name in ("whole", "pieces"))
    assert (len(whole.commits), len(pieces.commits)) == (1, 8)
    assert [(each.scores, each.terms) for each in pieces.evaluations] == [
        (each.scores, each.terms) for each in whole.evaluations
    ]


def test_a_run_that_raises_gives_exit_status_1(shapes, monkeypatch):
    monkeypatch.setattr(METHODS["mdd"], "objective", lambda *_: 1 / 0)
    finished = uda_sweep("train", "--method", "mdd", "--dataset", shapes, *TINY, page=True)
    assert finished.status == 1
    assert "ZeroDivisionError" in finished.output


def test_a_sweep_in_which_no_run_finishes_gives_exit_status_1(shapes):
    assert uda_sweep("train", "--method", "dada", "--dataset", shapes, *TINY, "--set", "lr=1e12").status == 1


def test_a_real_divergence_is_recorded_and_the_sweep_goes_on(tmp_path, shapes):
    (tmp_path / "wild.yaml").write_text("method: dada\nsearch: {lr: [0.01, 1e12]}\nrungs: []")
    assert (
        uda_sweep(
            "run", "--space", "wild.yaml", "--dataset", shapes, "--tasks", "dark:light", *TINY, "--out", "out"
        ).status
        == 0
    )
    rows = parquet.read_table(tmp_path / "out/results.parquet").to_pylist()
    assert {row["params.lr"]: row["status"] for row in rows if row["role"] == "search"} == {
        0.01: "done",
        1e12: "diverged",
    }


def test_a_sweep_says_what_it_will_cost_and_warns_of_fine_tuning_on_a_cpu(shapes, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    output = uda_sweep("train", "--method", "mdd", "--dataset", shapes, *TINY).output
    assert re.search(r"Expect about \d+ s and [\d.]+ MB of disk", output)
    assert "--frozen" not in output
    flags = ("run", "--space", "emixnet_gamma", "--dataset", shapes, "--dry-run")
    assert "takes days; with --frozen" in uda_sweep(*flags).output
    assert "takes days" not in uda_sweep(*flags, "--frozen").output
