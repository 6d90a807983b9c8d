import shutil

import pytest

from tests.support.commands import TINY, uda_sweep
from tests.tracking.stand_in import KEY, StandIn


@pytest.fixture(autouse=True)
def nobodys_account(tmp_path, monkeypatch):
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("WANDB_CONFIG_DIR", str(tmp_path / "settings"))
    for name in ("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE", "WANDB_ENTITY", "WANDB_APP_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def service(monkeypatch):
    """W&B is online, on loopback, and the user has logged in."""
    stand_in = StandIn()
    monkeypatch.setenv("WANDB_BASE_URL", stand_in.url)
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    monkeypatch.setenv("WANDB_MODE", "online")
    yield stand_in
    stand_in.close()


@pytest.fixture(scope="session")
def search_command(shapes):
    """It lacks --samples and --out."""
    return ("run", "--space", "emixnet_search", "--dataset", shapes, *TINY)


@pytest.fixture(scope="session")
def _finished_search(search_command, tmp_path_factory):
    out = tmp_path_factory.mktemp("search") / "out"
    assert uda_sweep(*search_command, "--samples", 3, "--out", out).status == 0
    return out


@pytest.fixture
def search(_finished_search, tmp_path):
    """The folder of a finished search of 3 candidates on 2 tasks, which W&B has not seen."""
    return shutil.copytree(_finished_search, tmp_path / "search")


@pytest.fixture
def train_command(shapes, tmp_path):
    """One run, into `tmp_path / "out"`."""
    data = ("--dataset", shapes, "--tasks", "dark:light")
    return ("train", "--method", "source_only", *data, *TINY, "--out", tmp_path / "out")
