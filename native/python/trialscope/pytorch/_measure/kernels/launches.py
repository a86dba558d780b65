"""Starts the kernels with little of the host's time, and uploads the tables that describe groups."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from triton.runtime import JITFunction

from trialscope.pytorch._fingerprints import Recent
from trialscope.pytorch._measure import streams
from trialscope.pytorch._measure.kernels.layout import OPTIONS, SLOTS


class _Loaded(NamedTuple):
    compiled: Any
    start: Callable[..., None]
    before: tuple[object, ...]  # the kernel's arguments
    after: tuple[int, ...]


_loaded: dict[tuple[object, ...], _Loaded] = {}


def _load(kernel: Any, arguments: tuple[int, ...], constants: tuple[int, ...]) -> _Loaded:
    compiled = kernel.warmup(*arguments, *constants, grid=(1,), **OPTIONS)
    compiled[(1, 1, 1)]  # loads it onto the current device
    takes_constants = len(compiled.src.signature) > len(arguments)  # from Triton 3.3
    before = compiled.function, compiled.packed_metadata, None, None, None  # with no profiler's hooks
    return _Loaded(compiled, compiled.run, before, constants if takes_constants else ())


def call_for(
    kernel: Any, queue: streams.Queue, programs: int, arguments: tuple[int, ...], constants: tuple[int, ...]
) -> tuple[Callable[..., None], tuple[int, ...]]:
    """What to call, with the queue's device current, and with what.

    Triton's own way classifies every argument each time, and ours are all integers. Inductor does likewise.
    """
    if (loaded := _loaded.get(key := (kernel.fn, queue.device.index, constants))) is None:
        if not isinstance(kernel, JITFunction):  # the interpreter's
            return kernel[(programs,)], (*arguments, *constants)
        loaded = _loaded[key] = _load(kernel, arguments, constants)
    return partial(loaded.start, programs, 1, 1, queue.handle, *loaded.before), (*arguments, *loaded.after)


def launch(
    kernel: Any, queue: streams.Queue, programs: int, arguments: tuple[int, ...], constants: tuple[int, ...]
) -> tuple[Callable[..., None], tuple[int, ...]]:
    """Gives the call that it made."""
    index = queue.device.index
    if index is not None and index != torch._C._cuda_getDevice():
        with torch.cuda.device(index):
            return launch(kernel, queue, programs, arguments, constants)
    start, passed = call_for(kernel, queue, programs, arguments, constants)
    start(*passed)
    return start, passed


def conditions_for(queue: streams.Queue) -> tuple[object, ...]:
    """Under which a call may be made again. Each function is followed by the answer that it must give."""
    if (index := queue.device.index) is None:
        return partial(streams.handle, queue.device), queue.handle
    return torch._C._cuda_getDevice, index, partial(torch._C._cuda_getCurrentRawStream, index), queue.handle


def processors_of(device: torch.device) -> int:
    """The interpreter runs one program at a time."""
    return int(torch.cuda.get_device_properties(device).multi_processor_count) if device.type == "cuda" else 1


class Group(NamedTuple):
    table: torch.Tensor
    programs: int
    kinds: int
    most_slots: int  # that its histograms can fill


def upload(words: np.ndarray[Any, Any], device: torch.device) -> torch.Tensor:
    """PyTorch reuses the pinned memory, but not before the copy has left it."""
    host = torch.from_numpy(words)
    return (host.pin_memory() if device.type == "cuda" else host).to(device, non_blocking=True, copy=True)


class Groups:
    """The tables of one stream, which is the only one to read them. So they can be freed at any time."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._known: Recent[Group] = Recent()

    def get(
        self, key: Hashable, describe: Callable[[], tuple[Sequence[Sequence[int]], Sequence[int]]]
    ) -> Group:
        """`describe` gives the entries, and how many programs each has.

        An entry starts with an address, a count and a kind. Its fifth word becomes its first program.
        """
        if (group := self._known.get(key)) is None:
            listed, programs = describe()
            entries, total = np.array(listed, np.int64), sum(programs)
            entries[:, 4] = np.cumsum(programs) - programs
            owners = np.repeat(total + entries.shape[1] * np.arange(len(entries), dtype=np.int64), programs)
            table = upload(np.concatenate([owners, entries.ravel()]), self._device)
            most_slots = int(np.minimum(entries[:, 1], SLOTS.value).sum())
            group = Group(table, total, sum({1 << each[2] for each in listed}), most_slots)
            self._known.put(key, group)
        return group
