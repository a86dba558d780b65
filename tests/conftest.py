import pytest


@pytest.fixture
def folder(tmp_path):
    """Where a trial is to be."""
    return tmp_path / "trial"
