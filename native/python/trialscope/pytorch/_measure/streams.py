"""An accelerator's queues of work. Tests put stand-ins in place of these functions."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

import torch

# These run work as it comes, and can say when some of it is done. A lazy device, such as XLA's, cannot.
QUEUED_TYPES = frozenset({"cuda", "xpu", "mps", "npu", "musa"})


class Event(Protocol):
    def query(self) -> bool: ...
    def synchronize(self) -> None: ...


class Stream(Protocol):
    def record_event(self) -> Event: ...


@dataclass(frozen=True, eq=False)
class Queue:
    device: torch.device
    stream: Stream | None
    handle: object


class _Past:
    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass


class _MetalEvent:
    def __init__(self) -> None:
        self._event = torch.mps.event.Event()
        self._event.record()

    def query(self) -> bool:
        return bool(self._event.query())

    def synchronize(self) -> None:
        while not self.query():
            time.sleep(1e-4)


class _MetalStream:
    """MPS has just one, which PyTorch does not show."""

    def record_event(self) -> Event:
        return _MetalEvent()


_METAL = _MetalStream()


def current(device: torch.device) -> Stream | None:
    if device.type not in QUEUED_TYPES:
        return None
    return _METAL if device.type == "mps" else getattr(torch, device.type).current_stream(device)


def handle(device: torch.device) -> object:
    """Tells the current stream from others. Making a Stream takes as long as a launch."""
    return torch._C._cuda_getCurrentRawStream(device.index) if device.type == "cuda" else current(device)


def mark(stream: Stream | None) -> Event:
    """It comes once the work that the stream has now is done."""
    return _Past() if stream is None else stream.record_event()


def on(queue: Queue) -> contextlib.AbstractContextManager[object]:
    stream: Any = queue.stream
    return torch.cuda.stream(stream) if queue.device.type == "cuda" else contextlib.nullcontext()


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """Just one, since each keeps memory of its own. The loop's streams seldom have its priority."""
    return torch.cuda.Stream(device, -1)


@contextlib.contextmanager
def aside(device: torch.device) -> Iterator[Queue]:
    """Makes another stream the current one."""
    with torch.cuda.stream(_side_stream(device)) if device.type == "cuda" else contextlib.nullcontext():
        yield Queue(device, current(device), handle(device))


def to_host(tensor: torch.Tensor) -> torch.Tensor:
    """Into pinned memory, which PyTorch reuses. It may be read once a later mark has come."""
    return tensor.to("cpu", non_blocking=tensor.device.type in QUEUED_TYPES, copy=True)
