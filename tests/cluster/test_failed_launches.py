"""Ray's own autoscaler, on cluster.yaml, against a cloud that refuses."""

import json
import logging
import time
from pathlib import Path
from unittest import mock

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config
from ray.autoscaler.node_launch_exception import NodeLaunchException
from ray.autoscaler.v2.instance_manager import node_provider
from ray.autoscaler.v2.instance_manager.config import FileConfigReader
from ray.autoscaler.v2.instance_manager.instance_manager import InstanceManager
from ray.autoscaler.v2.instance_manager.instance_storage import InstanceStorage
from ray.autoscaler.v2.instance_manager.reconciler import Reconciler
from ray.autoscaler.v2.instance_manager.storage import InMemoryStorage
from ray.autoscaler.v2.instance_manager.subscribers.cloud_instance_updater import CloudInstanceUpdater
from ray.autoscaler.v2.instance_manager.subscribers.cloud_resource_monitor import CloudResourceMonitor
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler
from ray.autoscaler.v2.utils import ResourceRequestUtil
from ray.core.generated import autoscaler_pb2 as messages

from sweeps.cluster import launches
from uda_core.errors import InputError

HEAD = {"node:__internal_head__": 1}
WANTING_A_GPU = messages.ClusterResourceState(
    node_states=[
        messages.NodeState(
            node_id=b"head",
            instance_id="head",
            ray_node_type_name="head",
            status=messages.NodeStatus.RUNNING,
            total_resources=HEAD,
            available_resources=HEAD,
        )
    ],
    pending_resource_requests=[
        messages.ResourceRequestByCount(request=ResourceRequestUtil.make({"CPU": 1, "GPU": 1}), count=1)
    ],
)


class RefusingCloud:
    def __init__(self, config):
        self.code, self.asked = "InsufficientInstanceCapacity", []
        self.reader, self.monitor = FileConfigReader(str(config)), CloudResourceMonitor()
        self.provider = node_provider.NodeProviderAdapter(self, self.reader)
        self.instances = InstanceManager(
            InstanceStorage("cluster", InMemoryStorage()),
            [CloudInstanceUpdater(self.provider, mock.Mock()), self.monitor],
        )

    def non_terminated_nodes(self, _):
        return ["head"]

    def node_tags(self, _):
        return {"ray-node-type": "head", "ray-user-node-type": "head"}

    def is_running(self, _):
        return True

    def create_node_with_resources_and_labels(self, node, *_):
        self.asked.append(node["InstanceType"])
        raise NodeLaunchException(self.code, "EC2's words", None)

    def refuse_once(self):
        """Runs the autoscaler until it has asked for a machine and logged the refusal."""
        before = launches.AUTOSCALER_LOG.read_text().count("Failed to launch")
        self.reader.refresh_cached_autoscaling_config()
        for _ in range(20):
            Reconciler.reconcile(
                instance_manager=self.instances,
                scheduler=ResourceDemandScheduler(),
                cloud_provider=self.provider,
                cloud_resource_monitor=self.monitor,
                ray_cluster_resource_state=WANTING_A_GPU,
                non_terminated_cloud_instances=self.provider.get_non_terminated(),
                cloud_provider_errors=self.provider.poll_errors(),
                autoscaling_config=self.reader.get_cached_autoscaling_config(),
            )
            time.sleep(0.1)
            if launches.AUTOSCALER_LOG.read_text().count("Failed to launch") > before:
                return
        pytest.fail("the autoscaler logged no refusal")


@pytest.fixture
def config_file(tmp_path, monkeypatch):
    monkeypatch.setattr(launches, "AUTOSCALER_LOG", tmp_path / "monitor.log")
    handler, level = logging.FileHandler(launches.AUTOSCALER_LOG), node_provider.logger.level
    node_provider.logger.addHandler(handler)
    node_provider.logger.setLevel(logging.INFO)
    written = yaml.safe_load((Path(__file__).parents[2] / "cluster.yaml").read_text())
    (tmp_path / "config.yaml").write_text(json.dumps(prepare_config(written)))
    yield tmp_path / "config.yaml"
    node_provider.logger.removeHandler(handler)
    node_provider.logger.setLevel(level)
    handler.close()


def test_without_capacity_the_reason_is_given_once_and_each_type_is_tried_in_turn(config_file, monkeypatch):
    monkeypatch.setattr(launches.log, "warning", (said := []).append)
    cloud, failures = RefusingCloud(config_file), launches.FailedLaunches(config_file, lambda: False)
    for _ in range(4):
        cloud.refuse_once()
        failures.report(is_stuck=True)
    assert cloud.asked == ["g5.2xlarge", "g6.2xlarge", "g5.4xlarge", "g5.2xlarge"]
    assert (
        len(said) == 3 and "no g5.2xlarge" in said[0] and "(InsufficientInstanceCapacity): EC2's" in said[0]
    )


@pytest.mark.parametrize(
    ("is_stuck", "is_starting", "patience", "stops"),
    [(True, False, 0, True), (False, False, 0, False), (True, True, 0, False), (True, False, 99, False)],
)
def test_a_lasting_quota_error_ends_a_sweep_with_no_worker(
    config_file, monkeypatch, is_stuck, is_starting, patience, stops
):
    monkeypatch.setattr(launches, "_QUOTA_SECONDS", patience)
    cloud, failures = RefusingCloud(config_file), launches.FailedLaunches(config_file, lambda: is_starting)
    cloud.code, error = "MaxSpotInstanceCountExceeded", ""
    try:
        for _ in range(2):
            cloud.refuse_once()
            failures.report(is_stuck=is_stuck)
    except InputError as raised:
        error = str(raised)
    assert ("quota allows no g6.2xlarge" in error) == stops
