import os

import pytest

from trialscope.core.singleton_utils import del_hook

os.environ |= {
    "KERAS_BACKEND": os.environ.get("KERAS_BACKEND", "tensorflow"),
    "JAX_PLATFORMS": os.environ.get("JAX_PLATFORMS", "cpu"),
    "TF_CPP_MIN_LOG_LEVEL": "2",
}


@pytest.fixture(autouse=True)
def _without_latest_hook():
    yield
    del_hook()
