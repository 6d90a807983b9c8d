"""What a launch ran with: code, library versions and hardware."""

import os
import platform
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import torch

import uda_core
from sweeps.record.entries import Launch
from sweeps.spaces.plan import Plan
from uda_core.files import digest
from uda_core.methods.own import OWN_METHODS, OwnMethod

_CODE_THAT_TRAINS = (
    *("methods/*.py", "losses/*.py", "models/*.py", "training/*.py"),
    *("scores.py", "seeding.py", "data/augment.py", "data/batches.py", "data/geometry.py", "data/splits.py"),
)
_PACKAGES = ("uda-sweep", "torch", "torchvision", "timm", "ray", "optuna", "scikit-learn", "numpy", "pillow")


def code_fingerprint() -> str:
    root = Path(uda_core.__file__).parent
    files = sorted(path for pattern in _CODE_THAT_TRAINS for path in root.glob(pattern))
    return digest([path.read_text(encoding="utf-8") for path in files])


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"


def own_methods(plan: Plan) -> dict[str, OwnMethod]:
    return {name: OWN_METHODS[name] for name in plan.presentation.method_files}


def this_launch(command: str, plan: Plan) -> Launch:
    gpus = [torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())]
    return Launch(
        command=command,
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        code=code_fingerprint(),
        versions={"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES},
        hardware=", ".join([f"{platform.system()} {platform.machine()}", f"{os.cpu_count()} cores", *gpus]),
        own_methods={name: own.fingerprint for name, own in own_methods(plan).items()},
    )
