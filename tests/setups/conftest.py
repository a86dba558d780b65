import os

import pytest
from support import ENVIRONMENT

# Before any library is imported.
os.environ.update(ENVIRONMENT | {"DS_ACCELERATOR": "cpu", "HF_HUB_DISABLE_TELEMETRY": "1"})


@pytest.fixture(scope="session", autouse=bool(os.environ.get("LATE")))
def _late():
    from late import late_figures

    with late_figures():
        yield
