from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def logs():
    """Where mk/integration/logs.mk has had the real libraries write."""
    return Path(__file__).parents[3] / "build/logs"
