"""Starting Ray so that it listens on loopback alone and contacts nothing.

A stock `ray.init()` listens on every interface and queries cloud metadata addresses, even with usage
statistics off. Ray reads some of the switches as it is imported, so this module imports it late.
"""

import logging
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uda_core.cache import cache_file, cached
from uda_core.errors import InputError

PRIVATE = "uda-sweep-private"
"""A resource that marks a Ray as started by us."""
_ROOT = Path(__file__).parents[2]
_NO_REPORTING = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
# Despite its name, this binds every socket to loopback on Linux too.
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def _write_token(path: Path) -> None:
    path.touch(mode=0o600)
    path.write_text(secrets.token_hex(32))


def _without_api_server(node: Any, **_: object) -> None:
    node._webui_url = ""


def isolate_ray() -> None:
    """Make every Ray that this process starts a private one. Call it before `import ray`."""
    if "ray" in sys.modules and not _LOOPBACK_ONLY.items() <= os.environ.items():
        raise RuntimeError("call sweeps.isolate_ray() before importing ray")
    token = cache_file(cached("ray-token", _write_token))
    os.environ.update(_NO_REPORTING | _LOOPBACK_ONLY, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN_PATH=str(token))

    from ray._private import ray_constants
    from ray._private.node import Node

    # The API server's usage module is what queries the metadata addresses. Tune works without it.
    if not hasattr(Node, "start_api_server") or getattr(ray_constants, "ENABLE_RAY_CLUSTER", True):
        raise RuntimeError("this Ray cannot be kept off the network; install the version that uda-sweep pins")
    Node.start_api_server = _without_api_server  # type: ignore[assignment,method-assign]


def _init(address: str, **options: Any) -> None:
    """`ray.init`, quietly. It replaces the program's handlers of stop signals, so they are put back."""
    import ray

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False, **options)
    for number, handler in handlers.items():
        if callable(handler) and threading.current_thread() is threading.main_thread():
            signal.signal(number, handler)


@contextmanager
def local_ray(*, cores: int | None = None, gpus: int | None = None) -> Iterator[None]:
    """A private Ray on this machine, which ends with the block and leaves no files."""
    isolate_ray()
    import ray

    # Workers must import this very code, even where another copy is installed.
    search_path = dict.fromkeys([str(_ROOT), *os.environ.get("PYTHONPATH", "").split(os.pathsep)])
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
    # Not TMPDIR, which may be long: the paths of Ray's sockets must fit in 107 bytes.
    with tempfile.TemporaryDirectory(prefix="uda-", dir="/tmp", ignore_cleanup_errors=True) as scratch:
        try:
            marked = {"resources": {PRIVATE: 1}, "_temp_dir": scratch}
            with _tidied_if_killed(scratch):
                _init("local", num_cpus=cores, num_gpus=gpus, include_dashboard=False, **marked)
                yield
        finally:
            ray.shutdown()


@contextmanager
def _tidied_if_killed(scratch: str) -> Iterator[None]:
    # `read` returns when the pipe closes, which is when this process dies.
    waiting = ["sh", "-c", 'read _; exec "$@"', "sh"]
    tidying = [sys.executable, "-P", str(Path(__file__).with_name("janitor.py")), scratch]
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [*waiting, *tidying], stdin=subprocess.PIPE, start_new_session=True, **quiet
    ) as janitor:
        try:
            yield
        finally:
            janitor.kill()


@contextmanager
def joined_ray(address: str) -> Iterator[None]:
    """A cluster that is already running."""
    if address == "local":
        raise InputError("leave --address out to run on this machine")
    if "://" in address:
        raise InputError(
            "--address takes `auto` or HOST:PORT, on a node of the cluster, and not a Ray Client URL"
        )
    os.environ.update(_NO_REPORTING)
    import ray

    try:
        # Workers run this very code, whatever is installed on their nodes.
        _init(address, runtime_env={"py_modules": [str(_ROOT / name) for name in ("sweeps", "uda_core")]})
    except (ConnectionError, ValueError) as error:
        raise InputError(f"no Ray cluster answers at {address}: {str(error).splitlines()[0]}") from None
    try:
        yield
    finally:
        ray.shutdown()
