import gc

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Importing a framework makes a million objects, and next to no garbage."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_unconfigure():
    gc.unfreeze()  # or else Triton reports leaks


@pytest.fixture(scope="module", autouse=True)
def _small_heap():
    """Hides what earlier tests imported from the collector, and from each search for optimizers."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def folder(tmp_path):
    """Where a trial is to be."""
    return tmp_path / "trial"
