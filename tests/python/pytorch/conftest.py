import pytest
import torch

from trialscope.pytorch import _gauge, del_hook


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    yield
    del_hook()


@pytest.fixture(params=["at once", "deferred"])
def either_path(request, monkeypatch):
    """Also as on a GPU, where figures come back only when the gauge settles."""
    if request.param == "deferred":
        monkeypatch.setattr(_gauge, "is_asynchronous", lambda _: True)
        monkeypatch.setattr(_gauge, "_triton_kernel", lambda: None)
    return request.param
