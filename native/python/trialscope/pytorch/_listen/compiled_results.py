"""Gets what a compiled function has returned, from the frame in which torch.compile calls it.

From PyTorch 2.12 that frame has it in a variable. Before, its function is swapped for one that keeps it, for
the length of the call, as a debugger would assign a variable.
"""

import ctypes
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from trialscope._tracebacks import drop_frames


class _Keeper:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self._thread = function, threading.get_ident()
        self.result: object = None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            result = self.function(*args, **kwargs)
        except Exception as error:  # whose traceback is not to have this frame
            drop_frames(error)
            raise
        if threading.get_ident() == self._thread:  # all threads share the variable
            self.result = result
        return result


def _assign_function(frame: FrameType, function: Callable[..., Any]) -> None:
    frame.f_locals["fn"] = function
    ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)


def function_in(frame: FrameType) -> Any:
    function = frame.f_locals.get("fn")
    return function.function if isinstance(function, _Keeper) else function


def expect_result(frame: FrameType) -> None:
    """Before the call."""
    if "result" not in frame.f_code.co_varnames and (function := function_in(frame)) is not None:
        torch._dynamo.eval_frame.skip_code(_Keeper.__call__.__code__)
        _assign_function(frame, _Keeper(function))


def result_in(frame: FrameType) -> object:
    """After the call. None if it has raised."""
    keeper = (known := frame.f_locals).get("fn")
    return keeper.result if isinstance(keeper, _Keeper) else known.get("result")


def release(frame: FrameType) -> None:
    if isinstance(keeper := frame.f_locals.get("fn"), _Keeper):
        _assign_function(frame, keeper.function)
