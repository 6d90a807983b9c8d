"""Nothing happens unless W&B is asked for, and what cannot work is said before training."""

import subprocess
import sys
from unittest import mock

import pytest

from tests.support.commands import uda_sweep


def assert_refused(finished, words):
    (complaint,) = [line for line in finished.output.splitlines() if line.startswith("error: ")]
    assert finished.status == 2
    assert finished.output.endswith(complaint + "\n")
    assert words in complaint


def test_without_the_flag_no_sender_starts(train_command, service, tmp_path):
    with mock.patch("sweeps.reports.tracking.publisher.sender_process", side_effect=AssertionError):
        assert uda_sweep(*train_command).status == 0
    assert not service.requests
    assert not (tmp_path / "out" / "wandb").exists()


def test_the_commands_do_not_import_wandb():
    check = "import sys, sweeps.cli.app, sweeps.terminal.launch; sys.exit('wandb' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("WANDB_API_KEY", "", "there is no W&B login"),
        ("WANDB_API_KEY", "short", "WANDB_API_KEY invalid"),
        ("WANDB_MODE", "disabled", "online or offline, not disabled"),
        ("WANDB_MODE", "ofline", "a W&B setting is wrong"),
    ],
)
def test_bad_settings_are_reported_before_training(
    name, value, words, train_command, service, monkeypatch, tmp_path
):
    monkeypatch.setenv(name, value)
    assert_refused(uda_sweep(*train_command, "--wandb", "lab"), words)
    assert not service.requests
    assert not (tmp_path / "out").exists()


def test_a_rejected_login_is_reported_before_training(train_command, service, tmp_path):
    service.interfere = lambda request: 401
    assert_refused(uda_sweep(*train_command, "--wandb", "lab"), "rejects the W&B login")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("written", ["", "a/b/c", "team/", "/lab", "..", "what?", "x" * 129])
def test_a_bad_project_name(written, train_command):
    assert_refused(uda_sweep(*train_command, "--wandb", written), "--wandb takes PROJECT or ENTITY/PROJECT")


def test_publishing_something_that_is_no_sweep(tmp_path):
    assert_refused(uda_sweep("publish", tmp_path, "--wandb", "lab"), "is not a sweep")
