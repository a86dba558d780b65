"""Makes trialscope take every tensor for one on a GPU, whose figures arrive only when they are waited for.

LATE=1 runs all the tests of tests/python/pytorch so, but for what they start in other processes.
"""

import contextlib
import math
import sys

import pytest
import torch

from trialscope.pytorch import _measurer
from trialscope.pytorch._measure import device, operations, streams


class _Event:
    def __init__(self, waits):
        self._waits, self._has_come = waits, False

    def query(self):
        return self._has_come

    def synchronize(self):
        self._waits.append(self)
        self._has_come = True


def _is_cpu(tensor):
    is_ours = sys._getframe(1).f_globals["__name__"].startswith("trialscope.")
    return not is_ours and torch._C.TensorBase.is_cpu.__get__(tensor)


@contextlib.contextmanager
def late_figures(reduces=False):
    """Gives a list, which grows by one at each wait for the device.

    Unless it `reduces` tensors as a GPU does, they are fetched whole. That is quicker, and gives the very
    figures that come at once.
    """
    waits = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "is_cpu", property(_is_cpu))
        patch.setattr(_measurer, "is_asynchronous", lambda _: True)
        patch.setattr(device, "_triton_kernel", lambda: None)
        patch.setattr(streams, "mark", lambda _: _Event(waits))
        if not reduces:
            patch.setattr(operations, "MOST_WHOLE", math.inf)
        yield waits


def read_if_late(loss):
    """Nothing is known of a pass on a GPU before its backward pass, unless the loop waits for it."""
    if _measurer.is_asynchronous(loss):
        loss.item()
