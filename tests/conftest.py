"""No test touches the user's cache or any service, and any Ray that starts is a private one."""

import atexit
import os
import shutil
import tempfile
from importlib.util import find_spec

import pytest
from hypothesis import settings

from sweeps.execution.startup import isolate_ray
from tests.support.images import write_domains

os.environ["UDA_CACHE_DIR"] = tempfile.mkdtemp(prefix="uda-test-cache-")
atexit.register(shutil.rmtree, os.environ["UDA_CACHE_DIR"], ignore_errors=True)
os.environ.pop("UDA_DATA_ROOT", None)
os.environ.update(
    HF_HUB_OFFLINE="1",
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    WANDB_X_DISABLE_STATS="true",
    AWS_EC2_METADATA_DISABLED="true",
)
# The tests in core/ also run where there is no Ray, as in a GPU image.
if find_spec("ray"):
    isolate_ray()

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A folder dataset with the domains `dark` and `light`, each with 3 classes of 12 images."""
    return write_domains(tmp_path_factory.mktemp("shapes"), ["dark", "light"])
