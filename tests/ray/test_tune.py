"""Against a real Ray with one faked GPU."""

import errno
import ipaddress
import json
import os
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import ray
import yaml
from ray import tune
from ray.autoscaler._private.util import prepare_config
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from sweeps.execution import cluster, tuner
from sweeps.execution.cluster import possible_machines
from sweeps.execution.coordinator import Coordinator
from sweeps.execution.placing import run_inline
from sweeps.execution.resources import Allocation, Limits, Machines, allocate
from sweeps.execution.startup import isolate_ray, local_ray
from sweeps.execution.trainable import DIVERGED_SCORE, Payload, UdaTrainable
from sweeps.execution.tuner import run_on_tune
from sweeps.execution.worker import Failure
from sweeps.record.opening import open_for_writing
from sweeps.record.store import Record
from sweeps.spaces.planning import make_plan, prepare_run
from sweeps.spaces.runs import prepare_plan
from sweeps.spaces.schema import Space
from tests.support.commands import outcomes


@pytest.fixture(scope="module", autouse=True)
def private_ray(faked_gpus):
    with local_ray(cores=3, gpus=1):
        yield


def sweep(folder, space, execute, on_commit=lambda _: None):
    planned = make_plan("test", Space.parse({"steps": 8, "evaluations": 2, "set": {"batch_size": 4}} | space))
    prepared = prepare_plan(planned)
    with open_for_writing(folder, prepared, "test", accept_code_change=False) as record:
        coordinator = Coordinator(record, prepared, on_commit)
        execute(coordinator)
        coordinator.conclude()
    return record


def on_tune(**limits):
    def execute(coordinator):
        run_on_tune(coordinator, allocate(coordinator.record.plan, Limits(**limits), possible_machines()))

    return execute


def ray_processes():
    return psutil.Process().children(recursive=True)


def test_ray_listens_and_talks_on_loopback_alone():
    ray.get(ray.remote(lambda: os.getpid()).remote())
    sockets = [
        each for process in (psutil.Process(), *ray_processes()) for each in process.net_connections("inet")
    ]
    assert sum(each.status == psutil.CONN_LISTEN for each in sockets) >= 2
    for address in {end.ip for each in sockets for end in (each.laddr, each.raddr) if end}:
        assert ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback
    assert not any(word.endswith("dashboard.py") for process in ray_processes() for word in process.cmdline())


def test_a_ray_without_the_switch_is_refused_before_it_starts(monkeypatch):
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    with pytest.raises(RuntimeError, match="cannot be kept off the network"):
        isolate_ray()


def test_a_private_ray_ignores_the_launchers_config_and_a_joined_one_reads_it(tmp_path, monkeypatch):
    config = prepare_config(yaml.safe_load((Path(__file__).parents[2] / "cluster.yaml").read_text()))
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    monkeypatch.setenv("HOME", str(tmp_path))
    assert possible_machines() == [Machines(3, 1)]
    monkeypatch.setattr(ray, "cluster_resources", dict)
    assert possible_machines() == [Machines(8, 1, 4), Machines(8, 1, 0), Machines(8, 1, 0), Machines(0, 0, 1)]
    kinds = config["available_node_types"]
    config["available_node_types"] = {"cpu": kinds["gpu"] | {"resources": {"CPU": 8}}} | kinds
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    assert possible_machines()[0] == Machines(8, 1, 4)
    monkeypatch.setattr(cluster.log, "warning", (said := []).append)
    cluster.remind_of_the_bill()
    assert "billed until `ray down`" in said[0] and cluster.failed_launches()
    config["provider"] = {"type": "local"}
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    assert possible_machines() == [Machines(3, 1)]


def test_a_run_that_is_given_a_gpu_and_has_none_fails_with_the_cause(tmp_path, shapes, monkeypatch):
    class TrustsItsGpu(UdaTrainable):
        def setup(self, config):
            os.environ.update(UDA_DEVICE="", CUDA_VISIBLE_DEVICES="")
            super().setup(config)

    monkeypatch.setattr("sweeps.execution.tuner.UdaTrainable", TrustsItsGpu)
    space = {"dataset": str(shapes), "tasks": "dark:light", "backbone": "lenet", "method": "mdd"}
    (run,) = sweep(tmp_path, space, on_tune()).failed_runs()
    assert "Ray gave this run a GPU that PyTorch cannot use" in run.cause


@pytest.mark.parametrize("place", ["objective", "__init__"])
def test_a_run_that_hangs_is_stopped_where_it_hangs(tmp_path, shapes, monkeypatch, place):
    class Impatient(UdaTrainable):
        def setup(self, config):
            sys.modules["sweeps.execution.watchdog"].STUCK_SECONDS = 4
            super().setup(config)

    hang = f"    def {place}(self, *_, **__):\n        __import__('time').sleep(999)"
    (tmp_path / "odd.py").write_text(f"from uda_core.methods.dan import DAN\nclass Odd(DAN):\n{hang}")
    monkeypatch.setattr("sweeps.execution.tuner.UdaTrainable", Impatient)
    space = {
        "dataset": str(shapes),
        "tasks": "dark:light",
        "backbone": "lenet",
        "method": str(tmp_path / "odd.py"),
    }
    (run,) = sweep(tmp_path / "out", space, on_tune()).failed_runs()
    assert "the run hung" in run.cause and "sleep(999)" in run.failure


def test_workers_that_leak_are_replaced(tmp_path, shapes, monkeypatch):
    class Leaking(UdaTrainable):
        jobs = 0

        def step(self):
            if message := super().step()["message"].take():
                self.jobs += 1
                message = replace(message, memory=self.jobs << 30)
            return {"message": Payload(message)}

    monkeypatch.setattr("sweeps.execution.tuner.UdaTrainable", Leaking)
    space = {"dataset": str(shapes), "tasks": "dark:light", "backbone": "lenet", "method": "mdd", "seeds": 4}
    record = sweep(tmp_path, space, on_tune(max_concurrent=1))
    jobs = Counter(commit.worker for run in record.runs.values() for commit in run.commits)
    assert record.succeeded and sorted(jobs.values()) == [1, 3]


def test_the_usual_packing_returns_after_a_large_run(tmp_path, shapes, monkeypatch):
    class FirstIsLarge(UdaTrainable):
        def setup(self, config):
            job, driver_cache = config["job"].take()
            self.is_large = job.key.seed == 0
            super().setup({"job": Payload((job, driver_cache))})

        def step(self):
            if self.is_large and self.trial_resources.required_resources["GPU"] < 0.5:
                return {"message": Payload(Failure("torch.OutOfMemoryError", out_of_memory=True))}
            return super().step()

    monkeypatch.setattr("sweeps.execution.tuner.UdaTrainable", FirstIsLarge)
    shares, fit = [], tuner._fit
    monkeypatch.setattr(
        tuner, "_fit", lambda trials: (shares.append(trials.allocation.gpu_share), fit(trials))
    )
    space = {"dataset": str(shapes), "tasks": "dark:light", "backbone": "lenet", "method": "mdd", "seeds": 2}
    record = sweep(tmp_path, space, lambda coordinator: run_on_tune(coordinator, Allocation(1, 1, 4)))
    assert shares == [0.25, 0.5, 0.25] and all(map(record.is_done, record.runs.values()))


def test_short_runs_share_a_gpu_on_reused_actors_and_fine_tune_as_they_would_inline(tmp_path, shapes):
    arms = [
        {"name": name, "method": name, "search": {"lr": [0.001, 0.002, 0.003]}}
        for name in ("emixnet", "dada")
    ]
    space = {"dataset": str(shapes), "backbone": "test_resnet", "pretrained": False, "image_size": 32}
    space |= {"arms": arms, "tasks": "dark:light", "seeds": 1}
    free_gpu = []
    record = sweep(
        tmp_path / "ray",
        space,
        on_tune(trials_per_gpu=2),
        lambda _: free_gpu.append(ray.available_resources().get("GPU", 0)),
    )

    jobs = Counter(commit.worker for run in record.runs.values() for commit in run.commits)
    assert len(jobs) == 2
    assert min(jobs.values()) >= 3
    assert min(free_gpu) == 0

    for arm in ("emixnet", "dada"):
        resumed = next(
            each
            for each in record.candidates
            if each.arm == arm and len(record.run((each.number, 0, 0)).commits) == 3
        )
        alone = space | {"arms": [], "method": arm, "holdout": True, "set": resumed.setup.overrides}
        (unbroken,) = sweep(
            tmp_path / arm, alone, lambda coordinator: run_inline(coordinator, 1)
        ).runs.values()
        assert record.run((resumed.number, 0, 0)).evaluations[-1].scores == unbroken.evaluations[-1].scores


def test_a_run_whose_worker_is_killed_goes_on(tmp_path, shapes):
    killed = []

    def kill_the_actor_once(_):
        if not killed:
            killed.extend(each for each in ray_processes() if "UdaTrainable" in " ".join(each.cmdline()))
            for actor in killed:
                actor.kill()

    space = {"dataset": str(shapes), "backbone": "lenet", "method": "mdd", "seeds": 2}
    record = sweep(tmp_path, space, on_tune(max_concurrent=1), kill_the_actor_once)
    assert killed
    assert [record.is_done(run) for run in record.runs.values()] == [True] * 4
    assert len({run.commits[0].worker for run in record.runs.values()}) == 2


def test_a_run_that_is_out_of_memory_is_retried_with_a_larger_share(tmp_path, shapes, monkeypatch):
    class NeedsHalfAGpu(UdaTrainable):
        def step(self):
            if self.trial_resources.required_resources["GPU"] < 0.5:
                return {"message": Payload(Failure("torch.OutOfMemoryError", out_of_memory=True))}
            return super().step()

    monkeypatch.setattr("sweeps.execution.tuner.UdaTrainable", NeedsHalfAGpu)
    space = {"dataset": str(shapes), "backbone": "lenet", "method": "mdd"}
    record = sweep(tmp_path, space, lambda coordinator: run_on_tune(coordinator, Allocation(1, 1, 4)))
    assert [record.is_done(run) for run in record.runs.values()] == [True] * 2


def test_runs_that_raise_are_tried_once_and_resume_from_a_moved_and_damaged_record(
    tmp_path, shapes, monkeypatch
):
    class RaisesPastARung(UdaTrainable):
        def setup(self, config):
            job, driver_cache = config["job"].take()
            broken = replace(job, stop=-1) if job.checkpoint else job
            super().setup({"job": Payload((broken, driver_cache))})

    space = {"dataset": str(shapes), "tasks": "dark:light", "backbone": "lenet", "method": "dan"}
    space |= {"search": {"lr": [0.01, 0.03]}, "leaders": 0}
    commits = []
    with monkeypatch.context() as patch:
        patch.setattr("sweeps.execution.tuner.UdaTrainable", RaisesPastARung)
        record = sweep(
            tmp_path / "first", space, on_tune(max_concurrent=1), lambda event: commits.append(event.run)
        )
    failures = [run for run in commits if run.failure]
    assert len(failures) == len({run.key for run in failures}) == 2
    assert "cannot train to step -1" in failures[0].failure
    assert [record.is_done(run) for run in record.runs.values()] == [True, True, False, False]

    for run in failures:
        record.checkpoint_file(run).write_bytes(b"torn")
    (tmp_path / "first").rename(tmp_path / "moved")
    sweep(tmp_path / "moved", space, on_tune(max_concurrent=1))
    sweep(tmp_path / "whole", space, lambda coordinator: run_inline(coordinator, 1))
    assert outcomes(tmp_path / "moved") == outcomes(tmp_path / "whole")


def test_the_trainable_works_under_a_stock_tuner(tmp_path, shapes):
    run = prepare_run(
        "emixnet",
        dataset=str(shapes),
        tasks="dark:light",
        backbone="lenet",
        steps=16,
        set={"batch_size": 4},
        evaluations=8,
        # In so few steps the other scores are luck; this one grows with the rate.
        score="infomax",
    )
    results = tune.Tuner(
        UdaTrainable,
        param_space={"run": run, "gamma": tune.loguniform(1, 16), "lr": tune.loguniform(1e-3, 1e12)},
        tune_config=tune.TuneConfig(
            search_alg=OptunaSearch(
                seed=0,
                points_to_evaluate=[{"gamma": 2, "lr": lr} for lr in (0.02, 1e12, 0.001, 0.002, 0.003)],
            ),
            scheduler=ASHAScheduler(time_attr="step", max_t=16, grace_period=2, reduction_factor=2),
            metric="score",
            mode="max",
            num_samples=6,
            max_concurrent_trials=1,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(storage_path=str(tmp_path), verbose=0),
    ).fit()

    assert not results.errors
    first, diverged, *others = (result.metrics for result in results)
    assert first["step"] == 16
    assert (diverged["diverged"], diverged["score"]) == (True, DIVERGED_SCORE)
    assert any(each["step"] < 16 and not each["diverged"] for each in others)
    assert results.get_best_result().metrics["infomax"] >= first["infomax"] > DIVERGED_SCORE
    assert first["score"] == first["infomax"] != first["geometry"]
    assert os.listdir(results[0].checkpoint.path) == ["checkpoint.safetensors"]  # noqa: PTH208


def test_a_full_disk_stops_the_sweep_with_its_own_error(tmp_path, shapes, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Record, "commit", full)
    with pytest.raises(OSError, match="No space left"):
        sweep(
            tmp_path,
            {"dataset": str(shapes), "backbone": "lenet", "method": "mdd"},
            on_tune(max_concurrent=1),
        )
