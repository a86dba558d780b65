"""Keeps our own torch calls from the user's modes.

A mode that saw them would count them as the model's, and a selective checkpoint would replay their results
in place of the model's own.
"""

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import ParamSpec, TypeVar, cast

import torch
from torch.utils import _python_dispatch

from trialscope._recorder.recording import Recording

P = ParamSpec("P")
T = TypeVar("T")


class _Rerun(threading.local):
    is_on = False


rerun = _Rerun()
# The CUDA graphs whose capture is under way. Every hook tests it, which on a WeakSet would be a Python call.
captures: set[weakref.ref[object]] = set()


def is_capturing() -> bool:
    """A wait from any thread, on any stream, would spoil a capture."""
    return bool(captures) or (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


@contextlib.contextmanager
def rerunning() -> Iterator[None]:
    """A step that is run again is not recorded, by any hook."""
    was_on, rerun.is_on = rerun.is_on, True
    try:
        yield
    finally:
        rerun.is_on = was_on


def unobserved(work: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(work)
    def without_modes(*arguments: P.args, **keywords: P.kwargs) -> T:
        with torch._C.DisableTorchFunction():
            if not torch._C._len_torch_dispatch_stack():
                return work(*arguments, **keywords)
            with _python_dispatch._disable_current_modes():
                return work(*arguments, **keywords)

    return without_modes


def outside_graphs(
    recording: Recording,
    work: Callable[P, None],
    *,
    if_transformed: Callable[[], None] | None = None,
    if_captured: Callable[P, None] | None = None,
    outlasts_recording: bool = False,
) -> Callable[P, None]:
    """Guards `work`, and hides it from modes and from torch.compile.

    It is skipped where tensors cannot be read: in a CUDA graph, on fake tensors, and within torch.func.
    `if_captured` takes its place while a graph is captured, and must not touch the device.
    """
    guarded = recording.shield(work) if outlasts_recording else recording.guard(work)
    without_modes = unobserved(guarded)
    tracing_modes = torch._C._TorchDispatchModeKey.FAKE, torch._C._TorchDispatchModeKey.PROXY
    in_capture = None if if_captured is None else unobserved(recording.guard(if_captured))

    def if_readable(*arguments: P.args, **keywords: P.kwargs) -> None:
        if rerun.is_on:
            return
        if is_capturing():
            if in_capture is not None:
                in_capture(*arguments, **keywords)
        elif torch._C._are_functorch_transforms_active():
            if if_transformed is not None:
                if_transformed()
        elif not torch._C._len_torch_dispatch_stack():  # the usual case, some twenty times a step
            with torch._C.DisableTorchFunction():
                guarded(*arguments, **keywords)
        elif not any(map(torch._C._get_dispatch_mode, tracing_modes)):
            without_modes(*arguments, **keywords)

    return cast(Callable[P, None], torch.compiler.disable(if_readable))
