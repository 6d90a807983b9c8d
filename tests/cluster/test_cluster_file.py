"""cluster.yaml, checked without AWS and without starting Ray."""

import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import botocore.session
import pytest
from botocore.validate import ParamValidator
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.scripts import scripts

# Ray's schema lets any key through here.
PROVIDER_KEYS = {"type", "region", "availability_zone", "cache_stopped_nodes", "security_group"}
COMMAND_LISTS = [
    f"{node}_{stage}_commands" for node in ("head", "worker") for stage in ("setup", "start_ray")
]


@pytest.fixture(scope="module")
def mistakes():
    """Finds what Ray's validation does not."""
    session = botocore.session.Session()
    request = session.get_service_model("ec2").operation_model("RunInstances").input_shape

    def unknown_choices(value, shape):
        """botocore checks names and types, but leaves enumerations to the server."""
        if shape.type_name == "structure":
            for key in value.keys() & shape.members.keys():
                yield from unknown_choices(value[key], shape.members[key])
        elif shape.type_name == "list":
            for item in value:
                yield from unknown_choices(item, shape.member)
        elif shape.type_name == "string" and shape.enum and value not in shape.enum:
            yield value

    def find(config):
        found = list(config["provider"].keys() - PROVIDER_KEYS)
        if config["provider"]["region"] not in session.get_available_regions("ec2"):
            found.append(config["provider"]["region"])
        for node_type in config["available_node_types"].values():
            call = node_type["node_config"] | {"MinCount": 1, "MaxCount": 1}
            found += ParamValidator().validate(call, request).generate_report().splitlines()
            found += unknown_choices(call, request)
        return found

    return find


def start_options(command, home):
    """Run a start command with a shell function in Ray's place: its parsed flags, and its environment."""
    (home / "uda-sweep").unlink(missing_ok=True)
    (home / "uda-sweep").symlink_to(Path.cwd())
    stand_ins = 'ray() { echo "$@"; /usr/bin/env; }; ulimit() { :; }; '
    given = {"RAY_HEAD_IP": "10.0.0.7", "RAY_USAGE_STATS_ENABLED": "1", "LD_LIBRARY_PATH": "/cuda"}
    arguments, *variables = subprocess.check_output(
        ["/bin/bash", "-c", stand_ins + command], env=given | {"HOME": str(home), "PATH": ""}, text=True
    ).splitlines()
    name, *flags = arguments.split()
    assert name == "start"
    return scripts.start.make_context(name, flags).params, dict(line.split("=", 1) for line in variables)


def test_ray_and_ec2_accept_the_file(config, mistakes):
    validate_config(prepare_config(config))
    assert mistakes(config) == []


def test_no_command_comes_from_rays_defaults(config):
    prepared = prepare_config(config)
    assert [prepared[name] for name in COMMAND_LISTS] == [config[name] for name in COMMAND_LISTS]


def test_shell_commands_parse_and_name_files_that_exist(config):
    commands = [command for name in COMMAND_LISTS for command in config[name]]
    named = set(re.findall(r"~/uda-sweep/(\S+)", " ".join(commands)))
    assert named == {str(path) for path in Path("sweeps/cluster").glob("*.sh")}
    for text in [*commands, *(Path(name).read_text() for name in named)]:
        subprocess.run(["bash", "-n"], input=text, text=True, check=True)


def test_the_head_autoscales_with_its_dashboard_on_loopback(config, home):
    head, _ = start_options(config["head_start_ray_commands"][-1], home)
    worker, _ = start_options(config["worker_start_ray_commands"][-1], home)
    assert head["head"]
    assert head["autoscaling_config"] == "~/ray_bootstrap_config.yaml"
    assert head["dashboard_host"] == "127.0.0.1"
    assert worker["address"] == f"10.0.0.7:{head['port']}"


@pytest.mark.parametrize("node", ["head", "worker"])
def test_ray_starts_with_a_token_and_without_usage_statistics(config, home, node):
    _, environment = start_options(config[f"{node}_start_ray_commands"][-1], home)
    assert environment["RAY_AUTH_MODE"] == config["auth_mode"] == "token"
    assert environment["RAY_USAGE_STATS_ENABLED"] == "0"
    assert environment["PATH"].startswith(f"{home}/venv/bin:")
    assert "LD_LIBRARY_PATH" not in environment


def test_the_mounts_are_exactly_what_installing_needs(config):
    project = tomllib.loads(Path("pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = [*packages, project["project"]["readme"], "pyproject.toml", "constraints.txt"]
    assert config["file_mounts"] == {f"~/uda-sweep/{name}": name for name in needed}


def test_every_node_installs_the_same_pinned_versions(config):
    assert config["head_setup_commands"][0] == config["worker_setup_commands"][0]
    script = Path("sweeps/cluster/install.sh").read_text()
    assert re.search(r"^PYTHON_VERSION=3\.\d+\.\d+$", script, re.MULTILINE)
    assert "--constraints constraints.txt" in script
    pinned = re.findall(r"^([\w-]+)==[\d.]+$", Path("constraints.txt").read_text(), re.MULTILINE)
    assert {"ray", "torch", "torchvision"} <= set(pinned)


def test_the_manuals_ray_commands_parse():
    lines = re.findall(r"^ray (.*cluster\.yaml.*)$", Path("docs/cluster.md").read_text(), re.MULTILINE)
    commands = [shlex.split(line, comments=True) for line in lines]
    assert {"up", "rsync-up", "attach", "rsync-down", "down"} <= {name for name, *_ in commands}
    for name, *arguments in commands:
        assert scripts.cli.commands[name].make_context(name, arguments).params["cluster_config_file"] == (
            "cluster.yaml"
        )
