import pytest
import torch
from threadpoolctl import threadpool_limits

from tests.support.runs import image_task
from uda_core.contract.toy import toy_task


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Threads only slow models this small."""
    threads = torch.get_num_threads()
    with threadpool_limits(1):
        torch.set_num_threads(1)
        yield
    torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def empty_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("UDA_CACHE_DIR", str(folder))
    return folder


@pytest.fixture(scope="session")
def blobs():
    return toy_task()


@pytest.fixture(scope="session")
def resnet_task(shapes):
    """Convolutions in channels_last, BatchNorm, and a margin to crop from."""
    return image_task(shapes, name="test_resnet", pretrained=False, image_size=32)
