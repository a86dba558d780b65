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
from trialscope.pytorch._watch import moments

_READS = ("item", "tolist", "numpy", "cpu", "to", "equal", "__bool__", "__float__", "__int__")


class Waits(list):
    """The events that were waited for, on a device so slow that it does its work only then."""

    def __init__(self, lag=math.inf):
        super().__init__()
        self.lag = lag  # how often an event is asked after in vain, before it comes by itself
        self.marked = self.come = 0  # events, which come in order
        self.queued = self.done = 0  # pieces of the loop's own work, if it tells of them
        self.stalls = 0  # waits that left the device with none

    def queue_work(self):
        self.queued += 1

    def drain(self):
        self.come, self.done = self.marked, self.queued


class _Event:
    def __init__(self, waits):
        waits.marked += 1
        self._waits, self._number, self._work = waits, waits.marked, waits.queued
        self._queries = 0

    def query(self):
        self._queries += 1
        if self._queries > self._waits.lag:
            self._waits.come = max(self._waits.come, self._number)
        return self._number <= self._waits.come

    def synchronize(self):
        waits = self._waits
        if not self.query():
            waits.append(self)
            waits.stalls += waits.done < self._work == waits.queued
            waits.come, waits.done = self._number, max(waits.done, self._work)


def _is_cpu(tensor):
    is_ours = sys._getframe(1).f_globals["__name__"].startswith("trialscope.")
    return not is_ours and torch._C.TensorBase.is_cpu.__get__(tensor)


@contextlib.contextmanager
def late_figures(reduces=False, room=math.inf, lag=math.inf):
    """Gives a list, which grows by one at each wait for the device.

    Unless it `reduces` tensors as a GPU does, they are fetched whole. That is quicker, and gives the very
    figures that come at once. `room` is the device's, in bytes, for copies of the model. With a
    `lag` the device is quicker, and figures arrive by themselves, wherever the loop then is.
    """
    waits = Waits(lag)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "is_cpu", property(_is_cpu))
        patch.setattr(_measurer, "is_asynchronous", lambda _: True)
        patch.setattr(device, "_triton_kernel", lambda: None)
        patch.setattr(streams, "mark", lambda _: _Event(waits))
        patch.setattr(moments, "room_on", lambda _: room)
        if not reduces:
            patch.setattr(operations, "MOST_WHOLE", math.inf)
        yield waits


def _is_delivering(frame):
    """Figures that have arrived are in the host's memory."""
    while frame is not None and frame.f_code.co_name not in ("has_arrived", "wait"):
        frame = frame.f_back
    return frame is not None


@contextlib.contextmanager
def reads_that_wait(waits):
    """A tensor's values reach Python only once the device is idle. Gives where trialscope asked for any."""
    places = []

    def reading(name, original):
        def read(tensor, *arguments, **keywords):
            frame = sys._getframe(1)
            module = frame.f_globals["__name__"]
            is_read = name != "to" or ("cpu" in arguments and not keywords.get("non_blocking"))
            is_read &= frame.f_code is not streams.to_host.__code__  # which blocks only on a CPU
            if is_read and module.startswith("trialscope.") and not _is_delivering(frame):
                places.append(f"{module}:{frame.f_lineno}")
            elif is_read and not module.startswith(("trialscope.", "torch.optim.", "torch.nn.")):
                waits.drain()
            return original(tensor, *arguments, **keywords)

        return read

    with pytest.MonkeyPatch.context() as patch:
        for name in _READS:
            patch.setattr(torch.Tensor, name, reading(name, getattr(torch.Tensor, name)))
        yield places


def read_if_late(loss):
    """Nothing is known of a pass on a GPU before the next, unless the loop waits for it."""
    if _measurer.is_asynchronous(loss):
        loss.item()
