import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections import Counter
from unittest import mock

import psutil
import pytest

from sweeps.record.store import Record
from sweeps.reports.tracking.project import Project
from sweeps.reports.tracking.publisher import publishing
from tests.support.commands import uda_sweep
from tests.tracking.reading import assert_mirrors, table


def assert_ended(processes):
    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(50):
        if not any(map(running, processes)):
            return
        psutil.wait_procs(processes, timeout=0.1)
    pytest.fail(f"left behind: {processes}")


def test_rate_limits_lose_nothing(train_command, service, tmp_path):
    seen = Counter()

    def limit_first_of_each(request):
        seen[request.operation] += 1
        return (
            429
            if request.operation in ("UpsertBucket", "file_stream") and seen[request.operation] == 1
            else None
        )

    service.interfere = limit_first_of_each
    assert uda_sweep(*train_command, "--wandb", "lab").status == 0
    assert_mirrors(service.runs("lab"), tmp_path / "out")


def test_data_that_the_client_silently_drops_is_noticed(search, service):
    service.interfere = lambda request: 400 if request.operation == "file_stream" else None
    finished = uda_sweep("publish", search, "--wandb", "lab")
    assert finished.status == 1
    assert re.search(r"behind by (\d\d) of \1 runs", finished.output)

    service.interfere = lambda request: None
    assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    assert_mirrors(service.runs("lab"), search)


def test_a_refused_dashboard_does_not_hold_back_runs(search, service):
    service.interfere = lambda request: 403 if request.operation == "UpsertView2" else None
    finished = uda_sweep("publish", search, "--wandb", "lab")
    assert finished.status == 1
    assert "behind by the dashboard" in finished.output
    assert_mirrors(service.runs("lab"), search)


def test_publish_gives_up_on_a_dead_service_and_names_it(search, service, monkeypatch):
    service.close()
    monkeypatch.setenv("WANDB_HTTP_TIMEOUT", "1")
    finished = uda_sweep("publish", search, "--wandb", "lab")
    assert finished.status == 1
    assert f"({service.url} gives no proper answer)" in finished.output


@pytest.mark.parametrize("fault", ["dead", "hanging"])
def test_a_sweep_outlives_wandb(fault, train_command, service, tmp_path):
    if fault == "dead":
        service.close()
    service.interfere = lambda request: service.closing.wait() and 503
    with mock.patch("sweeps.reports.tracking.publisher._PATIENCE_SECONDS", 0.5):
        finished = uda_sweep(*train_command, "--wandb", "lab")
    assert finished.status == 0
    assert [row["status"] for row in table(tmp_path / "out", "results")] == ["done"]
    assert "behind by 1 of 1 runs and the dashboard" in finished.output
    assert f"uda-sweep publish {tmp_path / 'out'} --wandb lab" in finished.output


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_stopping_in_mid_upload_leaves_no_process_and_loses_nothing(number, search, service):
    stuck = threading.Event()

    def take_one_row_and_hang(request):
        if not request.body.get("complete"):
            return None
        run = service.streamed_run(request)
        if not run.history:
            run.history.append(json.loads(request.body["files"]["wandb-history.jsonl"]["content"][0]))
        stuck.set()
        return service.closing.wait() and 503

    service.interfere = take_one_row_and_hang
    command = [
        sys.executable,
        "-c",
        "from sweeps.cli.app import main; main()",
        "publish",
        search,
        "--wandb",
        "lab",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            assert stuck.wait(60)
            helpers = psutil.Process(process.pid).children(recursive=True)
            os.killpg(process.pid, number)
            output, _ = process.communicate(timeout=10)
        finally:
            process.kill()
    assert len(helpers) >= 2
    assert_ended(helpers)
    if number == signal.SIGINT:
        assert process.returncode == 130
        assert f"uda-sweep publish {search} --wandb lab" in output

    service.interfere = lambda request: None
    assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    assert_mirrors(service.runs("lab"), search)


def test_one_sender_at_a_time(search):
    with publishing(Project.parse("lab")) as publisher, publisher.following(Record(search)):
        finished = uda_sweep("publish", search, "--wandb", "lab")
    assert (finished.status, finished.output) == (2, f"error: {search} is already being sent to lab\n")


def test_runs_that_an_outage_kept_from_starting_arrive_unaided(search, service, monkeypatch):
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "2")
    seen = Counter()

    def never_answer_a_runs_first_call(request):
        if request.operation == "RunResumeStatus":
            seen[name := request.body["variables"]["name"]] += 1
            return seen[name] == 1 and service.closing.wait() and 503
        return None

    service.interfere = never_answer_a_runs_first_call
    finished = uda_sweep("publish", search, "--wandb", "lab")
    assert finished.status == 0, finished.output
    assert_mirrors(service.runs("lab"), search)
