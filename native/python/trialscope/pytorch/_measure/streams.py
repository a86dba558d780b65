"""An accelerator's queues of work. Tests put stand-ins in place of these functions."""

from typing import Protocol

import torch
from torch.cuda import Stream


class Event(Protocol):
    def query(self) -> bool: ...
    def synchronize(self) -> None: ...


class _Past:
    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass


def current(device: torch.device) -> Stream | None:
    return torch.cuda.current_stream(device) if device.type == "cuda" else None


def mark(stream: Stream | None) -> Event:
    """It comes once the work that the stream has now is done."""
    return _Past() if stream is None else stream.record_event()
