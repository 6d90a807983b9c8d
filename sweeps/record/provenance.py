"""What a launch ran with: code, library versions and hardware."""

import os
import platform
import re
import shlex
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version

from sweeps.record.schema import Launch
from sweeps.spaces.arms import possible_addons
from sweeps.spaces.runs import Planned
from uda_core.files import portable
from uda_core.inputs.kinds import KINDS
from uda_core.training.fingerprint import code_fingerprint
from uda_core.training.gpus import working_gpus

_PACKAGES = (
    "uda-sweep",
    "torch",
    "torchvision",
    "timm",
    "transformers",
    "ray",
    "optuna",
    "scikit-learn",
    "numpy",
    "pillow",
)


def code_by_arm(planned: Planned) -> dict[str, str]:
    """The fingerprint of the code that each arm's runs may use."""
    found = {}
    for arm in (each for each in planned.plan.all_arms if not each.retired):
        method = planned.methods[arm.setup.method]
        addons = possible_addons(arm)
        parts = [method.load(), *addons, *(KINDS[spec.kind] for spec in arm.setup.inputs)]
        found[arm.name] = code_fingerprint(parts, method.own.source if method.own else "")
    return found


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"


def _without_absolute_path(word: str) -> str:
    return re.sub(r"^((?:--[\w-]+=)?(?:local-dir:)?)(/.*)", lambda found: found[1] + portable(found[2]), word)


def this_launch(command: str, planned: Planned) -> Launch:
    gpus = working_gpus()
    return Launch(
        command=shlex.join(map(_without_absolute_path, shlex.split(command))),
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        code=code_by_arm(planned),
        versions={"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES},
        hardware=", ".join([f"{platform.system()} {platform.machine()}", f"{os.cpu_count()} cores", *gpus]),
        own_methods={name: own.fingerprint for name, own in planned.own_methods.items()},
    )
