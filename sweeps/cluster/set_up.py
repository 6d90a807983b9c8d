"""Prepare an AWS account for cluster.yaml, and list the heads that are billed in it. Safe to run again.

python -m sweeps.cluster.set_up [cluster.yaml]
"""

import getpass
import json
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import boto3  # type: ignore[import-untyped]
import yaml
from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]

from uda_core.files import digest, write_whole

_NAME = "uda-sweep"
_TRUST = {"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"}
_INSTANCES = "arn:aws:ec2:*:*:instance/*"
_PARTS = ("image", "snapshot", "subnet", "security-group", "key-pair", "network-interface", "volume")


def _allow(actions: list[str], resources: object, **conditions: dict[str, str]) -> dict[str, Any]:
    return {"Effect": "Allow", "Action": actions, "Resource": resources} | (
        {"Condition": conditions} if conditions else {}
    )


def head_rights() -> list[dict[str, Any]]:
    """To start instances for these clusters, and to tag and end their workers alone."""
    workers = {"aws:ResourceTag/ray-cluster-name": f"{_NAME}*", "aws:ResourceTag/ray-node-type": "worker"}
    parts = [f"arn:aws:ec2:*:*:{each}/*" for each in (*_PARTS, "spot-instances-request")]
    return [
        _allow(["ec2:DescribeInstances", "ec2:DescribeInstanceTypes"], "*"),
        _allow(["ec2:RunInstances"], parts),
        _allow(["ec2:RunInstances"], _INSTANCES, StringLike={"aws:RequestTag/ray-cluster-name": f"{_NAME}*"}),
        _allow(["ec2:CreateTags"], "*", StringEquals={"ec2:CreateAction": "RunInstances"}),
        _allow(
            ["ec2:CreateTags", "ec2:StartInstances", "ec2:StopInstances", "ec2:TerminateInstances"],
            _INSTANCES,
            StringLike=workers,
        ),
        _allow(
            ["iam:CreateServiceLinkedRole"], "*", StringEquals={"iam:AWSServiceName": "spot.amazonaws.com"}
        ),
    ]


def _policy(statements: list[dict[str, Any]]) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


def make_profile(name: str) -> None:
    iam = boto3.client("iam")
    with suppress(iam.exceptions.EntityAlreadyExistsException):
        iam.create_role(RoleName=name, AssumeRolePolicyDocument=_policy([_TRUST]))
    iam.put_role_policy(RoleName=name, PolicyName="workers", PolicyDocument=_policy(head_rights()))
    with suppress(iam.exceptions.EntityAlreadyExistsException):
        iam.create_instance_profile(InstanceProfileName=name)
    if not iam.get_instance_profile(InstanceProfileName=name)["InstanceProfile"]["Roles"]:
        iam.add_role_to_instance_profile(InstanceProfileName=name, RoleName=name)


def name_cluster(path: Path) -> None:
    """Under one name, a colleague's `ray up` would stop this head. Each machine has its own SSH key."""
    user = re.sub(r"[^a-z0-9]", "", getpass.getuser().lower())
    name = f"{_NAME}-{user}-{digest(socket.gethostname())[:4]}"
    write_whole(
        path, re.sub(rf"(?m)^cluster_name: {_NAME}$", f"cluster_name: {name}", path.read_text("utf-8"))
    )


def billed_heads(region: str) -> Iterator[str]:
    """`ray down` sees neither a stopped head nor one under another name."""
    wanted = {
        "tag:ray-cluster-name": [f"{_NAME}*"],
        "tag:ray-node-type": ["head"],
        "instance-state-name": ["pending", "running", "stopping", "stopped"],
    }
    filters = [{"Name": name, "Values": values} for name, values in wanted.items()]
    for head in boto3.resource("ec2", region).instances.filter(Filters=filters):
        cluster = next(tag["Value"] for tag in head.tags if tag["Key"] == "ray-cluster-name")
        yield f"{head.id}, the head of {cluster}, is {head.state['Name']}"


def set_up(path: Path) -> None:
    config = yaml.safe_load(path.read_bytes())
    name_cluster(path)
    print(f"The cluster is called {yaml.safe_load(path.read_bytes())['cluster_name']}.")
    for line in billed_heads(config["provider"]["region"]):
        print(line)
    role = config["available_node_types"]["head"]["node_config"]["IamInstanceProfile"]["Name"]
    try:
        make_profile(role)
    except ClientError as error:
        if error.response["Error"]["Code"] != "AccessDenied":
            raise
        print(f"You may not make the role {role}. Someone who may must run this once for the account.")


if __name__ == "__main__":
    try:
        set_up(Path(sys.argv[1] if sys.argv[1:] else "cluster.yaml"))
    except (BotoCoreError, ClientError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
