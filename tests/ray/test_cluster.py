"""Several nodes on this machine, each with a cache of its own and a faked GPU."""

import os
from unittest import mock

import pytest
from ray.cluster_utils import Cluster

from sweeps.record.store import Record
from tests.support.commands import outcomes, uda_sweep
from tests.support.processes import started


@pytest.fixture
def cluster():
    nodes = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
    yield nodes
    nodes.shutdown()


def add_worker(cluster, cache):
    with mock.patch.dict(os.environ, UDA_CACHE_DIR=str(cache)):
        return cluster.add_node(num_cpus=1, num_gpus=1, object_store_memory=100 << 20)


def test_a_search_outlives_its_first_node_and_needs_no_shared_disk(cluster, tmp_path, shapes):
    (tmp_path / "space.yaml").write_text("method: dada\nsearch: {lr: [0.001, 0.002, 0.003, 0.004]}\n")
    flags = ["--space", tmp_path / "space.yaml", "--dataset", shapes, "--tasks", "dark:light", "--steps", 8]
    flags += ["--backbone", "test_resnet", "--frozen", "--set", "pretrained=false", "--set", "image_size=40"]

    with started(*flags, "--address", cluster.address, "--out", tmp_path / "out") as driver:
        assert driver.finish() == 2
        assert "no node with a free CPU" in driver.output

    first = add_worker(cluster, tmp_path / "first")
    with started(*flags, "--address", cluster.address, "--out", tmp_path / "out") as driver:
        driver.read_until(": step 2,", times=2)
        cluster.remove_node(first, allow_graceful=False)
        add_worker(cluster, tmp_path / "second")
        assert driver.finish() == 0, driver.output
    assert "each with 1 thread and a GPU" in driver.output

    runs = Record(tmp_path / "out").runs.values()
    assert any(len({commit.worker for commit in run.commits}) == 2 for run in runs), "a checkpoint moved"
    for node in ("first", "second"):
        assert len(list((tmp_path / node).glob("features/*.arrow"))) == 2

    assert uda_sweep("run", *flags, "--out", tmp_path / "alone").status == 0
    assert outcomes(tmp_path / "out") == outcomes(tmp_path / "alone")
