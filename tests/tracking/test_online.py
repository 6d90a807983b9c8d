import json
import socket
import sys
import threading
from unittest import mock

from sweeps.execution.coordinator import Coordinator
from tests.support.commands import TINY, uda_sweep
from tests.tracking.reading import assert_mirrors, table
from uda_core.training.trainer import Trainer


def test_publishing_twice_sends_nothing_twice(search, service):
    assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    assert_mirrors(service.runs("lab"), search)
    assert len({run.fields["groupName"] for run in service.runs("lab").values()}) == 1
    assert all(run.fields["jobType"] == run.config["arm"] for run in service.runs("lab").values())

    service.requests.clear()
    assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    assert not service.received("UpsertBucket")
    assert len(service.views) == 1

    assert uda_sweep("publish", search, "--wandb", "team/other").status == 0
    assert_mirrors(service.runs("other", "team"), search)
    assert len(service.views) == 2


def test_a_pruned_run_goes_on_in_its_own_wandb_run(search, search_command, service):
    assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    pruned = {
        name: len(run.history) for name, run in service.runs("lab").items() if "pruned" in run.fields["tags"]
    }

    assert uda_sweep(*search_command, "--samples", 12, "--out", search, "--wandb", "lab").status == 0
    assert any(len(service.runs("lab")[name].history) > rows for name, rows in pruned.items())
    # Such a run retraces its first steps, with the same results in a different time.
    assert_mirrors(service.runs("lab"), search, apart_from=("step_seconds",))
    assert len(service.views) == 1


def test_runs_and_the_link_arrive_while_the_sweep_goes_on(train_command, service, tmp_path):
    dashboard_saved, conclude = threading.Event(), Coordinator.conclude
    service.interfere = lambda request: dashboard_saved.set() if request.operation == "UpsertView2" else None

    def conclude_late(coordinator):
        assert dashboard_saved.wait(60)
        assert [len(run.history) for run in service.runs("lab").values()] == [2]
        conclude(coordinator)

    with mock.patch.object(Coordinator, "conclude", conclude_late):
        finished = uda_sweep(*train_command, "--wandb", "lab")
    assert f"W&B dashboard: {service.url}/ada/lab?nw=" in finished.output
    assert_mirrors(service.runs("lab"), tmp_path / "out")


def test_a_failed_run_is_marked_until_it_is_retried(train_command, service, tmp_path):
    with mock.patch.object(Trainer, "advance", side_effect=RuntimeError("a private path")):
        assert uda_sweep(*train_command, "--wandb", "lab").status == 1
    assert_mirrors(service.runs("lab"), tmp_path / "out")
    assert "a private path" not in str(service.requests)

    assert uda_sweep(*train_command, "--wandb", "lab").status == 0
    assert_mirrors(service.runs("lab"), tmp_path / "out")


def test_a_diverged_run_is_marked(train_command, service, tmp_path):
    with mock.patch.object(Trainer, "_losses_are_finite", lambda trainer: trainer.step <= 4):
        uda_sweep(*train_command, "--wandb", "lab")
    assert [row["status"] for row in table(tmp_path / "out", "results")] == ["diverged"]
    assert_mirrors(service.runs("lab"), tmp_path / "out")


def test_an_oracle_sweep_says_so_everywhere(shapes, service, tmp_path):
    search = ("run", "--space", "emixnet_search", "--samples", 1, "--set", "score=oracle", *TINY)
    uda_sweep(
        *search, "--dataset", shapes, "--tasks", "dark:light", "--out", tmp_path / "out", "--wandb", "lab"
    )
    assert_mirrors(service.runs("lab"), tmp_path / "out")
    assert all("oracle" in run.fields["tags"] for run in service.runs("lab").values())
    (view,) = service.views
    assert "ORACLE" in view["displayName"]
    assert "Label-free" not in view["spec"]


def test_nothing_is_sent_about_the_machine_or_the_code(search, service, monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_SAVE_CODE", "true")
    monkeypatch.setenv("WANDB_CONSOLE", "wrap")
    monkeypatch.setenv("WANDB_SWEEP_ID", "someone-elses")
    assert uda_sweep("publish", search, "--wandb", "lab").status == 0

    sent = json.dumps([request.body for request in service.requests])
    for private in (f'"{socket.gethostname()}"', str(tmp_path.parent), sys.prefix, "someone-elses"):
        assert private not in sent
    files = {name for body in service.received("upload") for name in body}
    files |= {name for body in service.received("file_stream") for name in body.get("files", ())}
    assert files == {"config.yaml", "wandb-summary.json", "wandb-history.jsonl"}
    for run in service.runs("lab").values():
        assert not any(run.fields.get(name) for name in ("host", "commit", "repo"))


def test_few_runs_are_open_at_once(search, service):
    crowded = threading.Event()

    def hold_runs_open(request):
        if len(service.runs("lab")) > 8:
            crowded.set()
        if request.body.get("complete"):
            crowded.wait(1)

    service.interfere = hold_runs_open
    assert uda_sweep("publish", search, "--wandb", "lab").status == 0
    assert 1 < service.most_open <= 8 < len(service.runs("lab"))
