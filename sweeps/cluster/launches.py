"""When EC2 will not start a worker: saying why, trying another type, and giving up on a quota.

Ray does none of these. It writes the reason to its log alone, and asks for the same type for ever.
"""

import json
import logging
import re
import time
from collections.abc import Callable
from pathlib import Path

from sweeps.cluster.launcher_file import rewrite
from uda_core.errors import InputError

log = logging.getLogger(__name__)
AUTOSCALER_LOG = Path("/tmp/ray/session_latest/logs/monitor.log")
_FAILURE = re.compile(r"Failed to launch \d+ nodes of type (\S+): (.*)")
_QUOTA_ERRORS = ("MaxSpotInstanceCountExceeded", "VcpuLimitExceeded")
# A worker that has just ended counts against the quota for a little longer.
_QUOTA_SECONDS = 120
# The end of a message may name a zone or a request.
_TELLING_CHARACTERS = 80


class FailedLaunches:
    def __init__(self, config: Path, is_starting: Callable[[], bool]) -> None:
        """`is_starting` says whether any worker is booting."""
        self._config, self._is_starting = config, is_starting
        self._read = AUTOSCALER_LOG.stat().st_size if AUTOSCALER_LOG.exists() else 0
        self._told: set[tuple[str, str]] = set()
        self._over_quota_since: float | None = None

    def report(self, *, is_stuck: bool) -> None:
        """`is_stuck` says that no worker is up. A quota then ends the sweep, as waiting cannot mend it."""
        if not is_stuck:
            self._over_quota_since = None
        for kind, cause in self._new_failures().items():
            machine = self._try_last(kind)
            if (key := (kind, cause[:_TELLING_CHARACTERS])) not in self._told:
                self._told.add(key)
                log.warning(f"no {machine} could be started: {cause}")
            if not (is_stuck and any(code in cause for code in _QUOTA_ERRORS)):
                self._over_quota_since = None
            elif self._over_quota_since is None:
                self._over_quota_since = time.monotonic()
            elif time.monotonic() - self._over_quota_since >= _QUOTA_SECONDS and not self._is_starting():
                raise InputError(f"the account's EC2 quota allows no {machine}: {cause}")

    def _new_failures(self) -> dict[str, str]:
        """The last cause for each of the launcher's node types."""
        if not AUTOSCALER_LOG.exists():
            return {}
        with AUTOSCALER_LOG.open("rb") as file:
            # Ray starts the log anew when it is full.
            file.seek(self._read if self._read <= AUTOSCALER_LOG.stat().st_size else 0)
            text, self._read = file.read().decode(errors="replace"), file.tell()
        return dict(_FAILURE.findall(text))

    def _try_last(self, kind: str) -> str:
        """Among types that offer the same, Ray takes the highest priority. Returns the machine's name."""
        config = json.loads(self._config.read_bytes())
        kinds = config["available_node_types"]
        if kind not in kinds:
            return kind
        kinds[kind]["priority"] = min(each.get("priority", 0) for each in kinds.values()) - 1
        rewrite(self._config, config)
        return str(kinds[kind]["node_config"].get("InstanceType", kind))
