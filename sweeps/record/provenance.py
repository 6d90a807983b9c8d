"""What a launch ran with: code, library versions and hardware."""

import os
import platform
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version

import torch

from sweeps.record.schema import Launch
from sweeps.spaces.arms import possible_addons
from sweeps.spaces.definition import SOURCE_ONLY, Arm
from sweeps.spaces.runs import Planned
from uda_core.inputs.kinds import KINDS
from uda_core.training.fingerprint import code_fingerprint

_PACKAGES = ("uda-sweep", "torch", "torchvision", "timm", "ray", "optuna", "scikit-learn", "numpy", "pillow")


def code_by_arm(planned: Planned) -> dict[str, str]:
    """The fingerprint of the code that each arm's runs may use."""
    plan = planned.plan
    arms = [
        *plan.arms,
        *([Arm(name=SOURCE_ONLY, setup=plan.source_only, axes={})] if plan.source_only else []),
    ]
    found = {}
    for arm in arms:
        own = planned.own_methods.get(arm.setup.method)
        parts = [
            planned.method_class(arm.setup.method),
            *(KINDS[spec.kind] for spec in arm.setup.inputs),
            *(
                addon
                for setup in (arm.setup, arm.paper_setting)
                if setup
                for addon in possible_addons(setup, arm.axes)
            ),
        ]
        found[arm.name] = code_fingerprint(parts, own.source if own else "")
    return found


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"


def this_launch(command: str, planned: Planned) -> Launch:
    gpus = [torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())]
    return Launch(
        command=command,
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        code=code_by_arm(planned),
        versions={"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES},
        hardware=", ".join([f"{platform.system()} {platform.machine()}", f"{os.cpu_count()} cores", *gpus]),
        own_methods={name: own.fingerprint for name, own in planned.own_methods.items()},
    )
