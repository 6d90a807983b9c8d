"""Ray's AWS launcher and node provider, run on cluster.yaml against moto's in-process AWS."""

import base64
import json
import re
import runpy
import shlex
import shutil
import stat
import subprocess
import sys
from copy import deepcopy
from fnmatch import fnmatch
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import boto3
import pytest
import yaml
from moto import mock_aws
from ray.autoscaler._private import commands
from ray.autoscaler._private.aws.node_provider import AWSNodeProvider
from ray.autoscaler.tags import TAG_RAY_LAUNCH_CONFIG, TAG_RAY_NODE_KIND
from ray.autoscaler.v2.instance_manager.config import FileConfigReader

from sweeps.cluster import set_up
from sweeps.cluster.pin_image import pin_image

pytestmark = pytest.mark.filterwarnings("ignore:.*found in sys.modules:RuntimeWarning")


def bootstrap():
    # Ray waits half a minute for a new role to spread through IAM.
    with mock.patch("ray.autoscaler._private.aws.config.time"):
        config = yaml.safe_load(Path("cluster.yaml").read_text())
        return commands._bootstrap_config(config, no_config_cache=True)


def start(provider, node_config, kind):
    tags = {TAG_RAY_NODE_KIND: kind, TAG_RAY_LAUNCH_CONFIG: "hash"}
    (instance,) = provider.create_node(node_config, tags, 1).values()
    instance.reload()
    return instance


def run_pin_command(command):
    _, flag, module, path = shlex.split(command)
    assert flag == "-m"
    with mock.patch.object(sys, "argv", [module, str(Path(path).expanduser())]):
        runpy.run_module(module, run_name="__main__")


@pytest.fixture(scope="module")
def cluster(home):
    """A head, started as `ray up` does it, and a worker, started from the head's copy of the file."""
    with mock_aws(config={"iam": {"load_aws_managed_policies": True}}):
        set_up.make_profile("uda-sweep-head")
        config = bootstrap()
        provider = AWSNodeProvider(config["provider"], config["cluster_name"])
        other_image, image = (found.id for found in list(provider.ec2.images.all())[:2])

        # Neither another cluster's head nor an earlier one of this cluster may lend its image.
        head_config = config["head_node"] | config["available_node_types"]["head"]["node_config"]
        start(AWSNodeProvider(config["provider"], "other"), head_config | {"ImageId": other_image}, "head")
        start(provider, head_config | {"ImageId": other_image}, "head").terminate()
        # moto does not resolve Systems Manager parameters, as EC2 does.
        head = start(provider, head_config | {"ImageId": image}, "head")

        _, uploaded = commands._set_up_config_for_head_node(deepcopy(config), provider, False, False)
        with uploaded:
            unpinned = Path(uploaded.name).read_text()
        shutil.copy(config["auth"]["ssh_private_key"], home / "ray_bootstrap_key.pem")
        on_head = home / "ray_bootstrap_config.yaml"
        on_head.write_text(unpinned)
        run_pin_command(config["head_setup_commands"][-1])
        autoscaling = FileConfigReader(str(on_head)).get_cached_autoscaling_config()
        worker = start(provider, autoscaling.get_cloud_node_config("gpu"), "worker")
        yield SimpleNamespace(
            config=config,
            provider=provider,
            ec2=provider.ec2.meta.client,
            head=head,
            worker=worker,
            unpinned=unpinned,
            autoscaling=autoscaling,
        )


@pytest.fixture(params=["head", "worker"])
def node(cluster, request):
    return getattr(cluster, request.param)


def firewall(cluster, node):
    (group,) = node.security_groups
    return cluster.provider.ec2.SecurityGroup(group["GroupId"])


def open_to_outside(group):
    return {
        (rule["IpProtocol"], rule.get("FromPort"), rule.get("ToPort"), *source.values())
        for rule in group.ip_permissions
        for source in rule["IpRanges"] + rule["Ipv6Ranges"] + rule["PrefixListIds"]
    }


def test_only_ssh_is_reachable_from_outside(cluster, node):
    group = firewall(cluster, node)
    assert open_to_outside(group) == {("tcp", 22, 22, "0.0.0.0/0")}
    peers = [
        (rule["IpProtocol"], peer["GroupId"])
        for rule in group.ip_permissions
        for peer in rule["UserIdGroupPairs"]
    ]
    assert peers == [("-1", firewall(cluster, cluster.head).id)]


def test_ssh_takes_a_private_key_and_no_password(cluster, node, home):
    key = Path(cluster.config["auth"]["ssh_private_key"])
    assert key == home / ".ssh" / f"{node.key_name}.pem"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    user_data = base64.b64decode(node.describe_attribute(Attribute="userData")["UserData"]["Value"]).decode()
    assert user_data.startswith("#cloud-config\n")
    assert yaml.safe_load(user_data)["ssh_pwauth"] is False


def test_disks_are_encrypted_and_end_with_their_node(node):
    (disk,) = node.volumes.all()
    assert disk.encrypted
    assert disk.size >= 250
    assert node.block_device_mappings[0]["Ebs"]["DeleteOnTermination"]


def test_metadata_needs_a_token(node):
    assert node.metadata_options["HttpTokens"] == "required"


def test_the_head_is_on_demand_and_workers_are_spot(cluster):
    assert (cluster.head.instance_lifecycle, cluster.worker.instance_lifecycle) == (None, "spot")


def test_workers_scale_from_zero_and_offer_what_their_machine_has(cluster):
    types = cluster.autoscaling.get_node_type_configs()
    assert (types["gpu"].min_worker_nodes, types["gpu"].max_worker_nodes) == (0, 4)
    assert cluster.autoscaling.get_idle_timeout_s() == 300
    assert types["head"].resources == {"CPU": 0}
    (machine,) = cluster.ec2.describe_instance_types(InstanceTypes=[cluster.worker.instance_type])[
        "InstanceTypes"
    ]
    assert types["gpu"].resources["CPU"] == machine["VCpuInfo"]["DefaultVCpus"]
    assert types["gpu"].resources["GPU"] == machine["GpuInfo"]["Gpus"][0]["Count"]


def test_no_command_of_rays_destroys_a_head_and_the_next_launch_takes_it_up(cluster):
    """`ray down`, and a `ray up` with another key or configuration, both end a head through this call."""
    provider = AWSNodeProvider(cluster.config["provider"], "uda-sweep-mine")
    node_config = cluster.autoscaling.get_cloud_node_config("head")
    head = start(provider, node_config, "head")
    provider.terminate_node(head.id)
    head.reload()
    assert head.state["Name"] == "stopped" and list(head.volumes.all())
    assert f"{head.id}, the head of uda-sweep-mine, is stopped" in set_up.billed_heads("us-west-2")
    assert start(provider, node_config, "head").id == head.id


def test_the_head_alone_has_rights_and_only_over_its_own_kind(cluster):
    assert cluster.worker.iam_instance_profile is None
    profile = cluster.head.iam_instance_profile["Arn"].rpartition("/")[2]
    (role,) = boto3.resource("iam").InstanceProfile(profile).roles
    assert not list(role.attached_policies.all())
    (policy,) = role.policies.all()
    for statement in policy.policy_document["Statement"]:
        assert all(re.fullmatch(r"ec2:\w+|iam:CreateServiceLinkedRole", each) for each in statement["Action"])
        if {"ec2:TerminateInstances", "ec2:StopInstances", "ec2:CreateTags"} & {*statement["Action"]}:
            assert statement["Condition"]
    tags = {f"aws:ResourceTag/{tag['Key']}": tag["Value"] for tag in cluster.worker.tags}
    (ending,) = (each for each in set_up.head_rights() if "ec2:TerminateInstances" in each["Action"])
    assert all(fnmatch(tags[key], pattern) for key, pattern in ending["Condition"]["StringLike"].items())


def test_setting_up_twice_gives_each_person_one_name_of_their_own(cluster, tmp_path, monkeypatch, capsys):
    names = []
    for user in ("Ada L.", "bo"):
        monkeypatch.setattr("getpass.getuser", lambda user=user: user)
        path = Path(shutil.copy("cluster.yaml", tmp_path))
        for _ in range(2):
            set_up.set_up(path)
            names.append(yaml.safe_load(path.read_text())["cluster_name"])
    assert names[0] == names[1] != names[2] and re.fullmatch(r"uda-sweep-adal-\w{4}", names[0])
    assert cluster.head.id in capsys.readouterr().out


def test_a_colleague_who_may_not_make_roles_still_gets_a_name(cluster, tmp_path, monkeypatch, capsys):
    def refuse(_):
        raise set_up.ClientError({"Error": {"Code": "AccessDenied"}}, "CreateRole")

    monkeypatch.setattr(set_up, "make_profile", refuse)
    set_up.set_up(path := Path(shutil.copy("cluster.yaml", tmp_path)))
    assert yaml.safe_load(path.read_text())["cluster_name"].startswith("uda-sweep-")
    assert "You may not make the role" in capsys.readouterr().out


def test_a_worker_ends_half_an_hour_after_its_ray(cluster, config):
    node_config = config["available_node_types"]["gpu"]["node_config"]
    ((*_, script),) = yaml.safe_load(node_config["UserData"])["runcmd"]
    stand_ins = (
        "sleep() { t=$((t + 1)); }; pgrep() { [ $t -gt 10 ] && [ $t -le 100 ]; }; shutdown() { echo $t; }; "
    )
    assert subprocess.check_output(["sh", "-c", stand_ins + script], text=True) == "130\n"
    assert node_config["InstanceInitiatedShutdownBehavior"] == "terminate"


def test_ray_ships_the_users_token(cluster):
    assert commands._ships_local_auth_token(cluster.config)
    assert cluster.autoscaling.get_config("auth_mode") == "token"


def test_workers_start_from_the_heads_image_without_a_lookup(cluster):
    assert cluster.config["available_node_types"]["gpu"]["node_config"]["ImageId"].startswith("resolve:ssm:")
    assert cluster.autoscaling.get_cloud_node_config("gpu")["ImageId"] == cluster.head.image_id
    # A restart uploads the file afresh and skips set-up.
    assert cluster.config["head_start_ray_commands"][0] == cluster.config["head_setup_commands"][-1]


def test_pinning_keeps_an_image_that_the_user_chose_for_workers(cluster, tmp_path):
    config = json.loads(cluster.unpinned)
    config["available_node_types"]["gpu"]["node_config"]["ImageId"] = "ami-mine"
    path = tmp_path / "config.yaml"
    path.write_text(json.dumps(config))
    pin_image(path)
    assert json.loads(path.read_text())["available_node_types"]["gpu"]["node_config"]["ImageId"] == "ami-mine"


def test_pinning_without_a_head_says_so(cluster, tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(json.dumps(json.loads(cluster.unpinned) | {"cluster_name": "absent"}))
    with pytest.raises(SystemExit, match="head of absent, but found 0"):
        pin_image(path)


def test_narrowed_ssh_survives_the_next_launch(cluster):
    group = firewall(cluster, cluster.head)
    assert (
        f"--group-name {group.group_name.replace('uda-sweep', 'NAME')} "
        in Path("docs/cluster.md").read_text()
    )

    def move_ssh(old, new):
        ssh = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22}
        group.authorize_ingress(CidrIp=new, **ssh)
        group.revoke_ingress(CidrIp=old, **ssh)

    move_ssh("0.0.0.0/0", "203.0.113.7/32")
    try:
        again = bootstrap()["available_node_types"]["gpu"]["node_config"]
        assert again["SecurityGroupIds"] == [group.id]
        assert open_to_outside(firewall(cluster, cluster.head)) == {("tcp", 22, 22, "203.0.113.7/32")}
    finally:
        move_ssh("203.0.113.7/32", "0.0.0.0/0")
