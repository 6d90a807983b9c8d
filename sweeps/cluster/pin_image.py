"""Make the autoscaler start workers from the very image that the head runs.

cluster.yaml names its image by a Systems Manager parameter, which EC2 reads with the caller's rights. The
user has them, but the head's role does not, so the head could start no worker by that name.
"""

import json
import sys
from pathlib import Path
from typing import Any

import boto3  # type: ignore[import-untyped]

from sweeps.cluster.launcher_file import rewrite


def _image_of_head(config: dict[str, Any]) -> str:
    heads = list(
        boto3.resource("ec2", config["provider"]["region"]).instances.filter(
            Filters=[
                {"Name": "tag:ray-cluster-name", "Values": [config["cluster_name"]]},
                {"Name": "tag:ray-node-type", "Values": ["head"]},
                {"Name": "instance-state-name", "Values": ["pending", "running"]},
            ]
        )
    )
    if len(heads) != 1:
        raise SystemExit(f"expected one running head of {config['cluster_name']}, but found {len(heads)}")
    return str(heads[0].image_id)


def pin_image(path: Path) -> None:
    config = json.loads(path.read_text())
    nodes = {name: node_type["node_config"] for name, node_type in config["available_node_types"].items()}
    named, image = nodes[config["head_node_type"]]["ImageId"], _image_of_head(config)
    for node in nodes.values():
        if node.get("ImageId") == named:
            node["ImageId"] = image
    rewrite(path, config)


if __name__ == "__main__":
    pin_image(Path(sys.argv[1]))
