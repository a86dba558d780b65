"""Keeps our own torch calls from the user's modes.

A mode that saw them would count them as the model's, and a selective checkpoint would replay their results
in place of the model's own.
"""

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import ParamSpec, TypeVar

import torch
from torch.utils import _python_dispatch

from trialscope._native import Guard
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


def uncompiled(work: Callable[P, T]) -> Callable[P, T]:
    """As torch.compiler.disable, but with no frame of its own, and no import of the compiler."""
    return Guard(work, switch=torch._C._dynamo.eval_frame.set_eval_frame)


@functools.cache
def _unusual_signs() -> tuple[tuple[Callable[[], object], ...], ...]:
    """Of all that a hook must look into before it reads a tensor. None of these runs any Python."""
    has_cuda = functools.partial(getattr, torch.cuda, "_initialized")
    return (
        (functools.partial(getattr, rerun, "is_on"),),
        (functools.partial(len, captures),),
        (has_cuda, torch.cuda.graphs._cuda_isCurrentStreamCapturing),  # type: ignore[attr-defined]
        (torch._C._are_functorch_transforms_active,),
        (torch._C._len_torch_dispatch_stack,),
    )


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

    def if_readable(*arguments: P.args, **keywords: P.kwargs) -> None:
        if rerun.is_on:
            return
        keys = torch._C._TorchDispatchModeKey
        if is_capturing():
            if if_captured is not None:
                unobserved(recording.guard(if_captured))(*arguments, **keywords)
        elif torch._C._are_functorch_transforms_active():
            if if_transformed is not None:
                if_transformed()
        elif not any(map(torch._C._get_dispatch_mode, (keys.FAKE, keys.PROXY))):
            without_modes(*arguments, **keywords)

    without_modes = unobserved(Guard(work, recording, outlasts=outlasts_recording))
    return Guard(
        work,
        recording,
        outlasts=outlasts_recording,
        switch=torch._C._dynamo.eval_frame.set_eval_frame,
        block=torch._C.DisableTorchFunction,
        signs=_unusual_signs(),
        otherwise=if_readable,
    )
