import os

import pytest
import torch
from late import late_figures

from trialscope.pytorch import del_hook
from trialscope.pytorch._watch import holding

# Before any test imports Triton, as torch.compile does.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

# For a few kernels, Inductor's trial builds and its pool of workers take longer than they do.
os.environ |= {"TORCHINDUCTOR_VEC_ISA_OK": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    yield
    del_hook()


@pytest.fixture(autouse=bool(os.environ.get("LATE")))
def late():
    """Gives the list of the waits for the device."""
    with late_figures() as waits:
        yield waits


@pytest.fixture(params=["late"] if os.environ.get("LATE") else ["at once", "late"])
def either_path(request, monkeypatch):
    if request.param == "late":
        request.getfixturevalue("late")
    monkeypatch.setattr(holding, "_LEAST_RELEASED_BYTES", 0)  # as for a model of real size
    return request.param
