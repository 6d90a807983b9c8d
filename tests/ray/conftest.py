import pytest


@pytest.fixture(scope="module", autouse=True)
def faked_gpus():
    """Ray is told of GPUs that are not there, so its workers are told to use the processor."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UDA_DEVICE", "cpu")
        yield
