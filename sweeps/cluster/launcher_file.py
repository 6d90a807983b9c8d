"""The configuration that `ray up` leaves on the head. It is JSON, despite its name."""

import json
from pathlib import Path
from typing import Any

from uda_core.files import replacing


def launcher_file() -> Path:
    return Path("~/ray_bootstrap_config.yaml").expanduser()


def rewrite(path: Path, config: dict[str, Any]) -> None:
    """A running autoscaler rereads the file every few seconds."""
    with replacing(path) as scratch:
        scratch.touch(mode=0o600)
        scratch.write_text(json.dumps(config))
