"""Shows a listener the loop's torch calls, through a TorchFunctionMode that changes none of them.

It stands aside for compiled code, which would be compiled again for it, and for a DataLoader, whose many
small calls it would only slow down.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable, Container, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

import torch
from torch.utils.data.dataloader import _BaseDataLoaderIter

from trialscope._tracebacks import drop_frames
from trialscope.pytorch._listen import compiled_results
from trialscope.pytorch._listen.wrapping import Listeners, Target
from trialscope.pytorch._trace.function_modes import QuietMode, mode_count
from trialscope.pytorch._trace.noting import TorchCall
from trialscope.pytorch._unobserved import rerun
from trialscope.pytorch._versions import compiler_switch, runs_compiled_code

_DISPATCHER = torch.overrides.handle_torch_function.__code__
_PASS_ON = (lambda function, args, kwargs: function(*args, **kwargs)).__code__


class Listener:
    """It is told only on the thread that made the interceptor, and must not raise."""

    def before_call(self, made: TorchCall) -> None: ...
    def after_call(self, made: TorchCall, result: object) -> None: ...
    def after_raising(self, made: TorchCall) -> None: ...
    def before_compiled(self, function: Any, args: Any, kwargs: Any, caller: FrameType) -> None: ...
    def after_compiled(self, result: object) -> None: ...
    def before_loading(self) -> None: ...
    def after_loading(self) -> None: ...


@functools.lru_cache(4096)
def _code_at(file: str, line: int, name: str) -> CodeType:
    return _PASS_ON.replace(co_filename=file, co_firstlineno=line, co_name=name)


class Interceptor(QuietMode):
    def __init__(
        self, listener: Listener, ignored: Container[object] = (), skips_clearing: bool = False
    ) -> None:
        self.listener, self._ignored, self._thread = listener, ignored, threading.get_ident()
        self.skips_clearing = skips_clearing  # whose listener need not hear `zero_grad` drop gradients
        self.is_wanted = False
        self._pauses: set[str] = set()
        self._is_lifted = False  # PyTorch has taken it off the stack, for the length of a call
        self._is_in_call = False
        self.compiled_frame: int | None = None  # the id of the outermost that is running

    @property
    def is_here(self) -> bool:
        """Whether what is happening now is the loop's own doing."""
        if threading.get_ident() != self._thread or rerun.is_on:
            return False
        if (self._is_lifted or self._is_in_call) and self.is_placed():  # Ctrl-C has cut a call short
            self._is_lifted = self._is_in_call = False
        return not self._is_in_call

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if (
            torch.compiler.is_compiling()
            or function in self._ignored
            or not (self.is_wanted and self.is_here)
        ):
            return function(*args, **kwargs)
        caller = sys._getframe(1)
        if caller.f_code is _DISPATCHER and caller.f_back is not None:
            caller = caller.f_back.f_back or caller
        # The call is made as if from the caller's line, which a warning then still names.
        code = caller.f_code
        stand_in = FunctionType(
            _code_at(code.co_filename, caller.f_lineno or 0, code.co_name), caller.f_globals
        )
        made, self._is_lifted = tuple.__new__(TorchCall, (function, args, kwargs, caller)), True
        try:
            self.listener.before_call(made)
            self._is_in_call = True
            try:
                result = stand_in(function, args, kwargs)
            finally:
                self._is_in_call = False
            self.listener.after_call(made, result)
            return result
        except Exception as error:  # whose traceback is to have neither this frame nor the stand-in
            drop_frames(error, 2)
            self.listener.after_raising(made)
            raise
        finally:
            self._is_lifted = False

    def set_wanted(self, is_wanted: bool) -> None:
        self.is_wanted = is_wanted
        if is_wanted or mode_count():
            self._follow()

    def set_paused(self, reason: str, is_paused: bool) -> None:
        (self._pauses.add if is_paused else self._pauses.discard)(reason)
        if self.is_wanted or mode_count():
            self._follow()

    def _follow(self) -> None:
        is_due = self.is_wanted and not self._pauses
        if is_due != self.is_placed() and self.is_here and not self._is_lifted:
            self.place(is_due)

    def resume(self) -> None:
        """What it had paused for may have raised."""
        if self._pauses:
            self._pauses -= {"updating", "backward", "loading"}
            self._follow()

    def remove(self) -> None:
        self.is_wanted = False
        if self.is_here and not self._is_lifted:
            self.place(False)

    def note_compiler(self, is_switched_on: bool, frame: FrameType) -> None:
        """Of the frame in which torch.compile calls a compiled function."""
        if self.compiled_frame is None and is_switched_on:
            self.compiled_frame, known = id(frame), frame.f_locals
            self.set_paused("compiled", True)
            function = compiled_results.function_in(frame)
            self.listener.before_compiled(function, known.get("args"), known.get("kwargs"), frame)
            compiled_results.expect_result(frame)
        elif self.compiled_frame == id(frame):
            self.compiled_frame = None
            self.listener.after_compiled(compiled_results.result_in(frame))
            self.set_paused("compiled", False)


def _around_loading(original: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @functools.wraps(original)
    def next_batch(batches: Any) -> Any:
        placed = () if torch.compiler.is_compiling() else interceptors.all
        told = [each for each in placed if each.is_wanted and each.is_here]
        for each in told:
            each.listener.before_loading()
            each.set_paused("loading", True)
        try:
            return original(batches)
        except Exception as error:  # whose traceback is not to have this frame
            drop_frames(error)
            raise
        finally:
            for each in told:
                each.set_paused("loading", False)
                each.listener.after_loading()

    return next_batch


def _around_compiler(original: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def set_eval_frame(callback: Any) -> Any:
        prior = original(None)  # before PyTorch 2.7 the compiler may be on, and would compile our calls
        try:
            if runs_compiled_code((frame := sys._getframe(1)).f_code):
                for each in interceptors.all:
                    if each.is_here:
                        each.note_compiler(callback is not None, frame)
                if callback is None:
                    compiled_results.release(frame)
        finally:
            original(callback)
        return prior

    torch._dynamo.eval_frame.skip_code(set_eval_frame.__code__)
    return set_eval_frame


def _targets() -> Iterator[Target]:
    yield _BaseDataLoaderIter, "__next__", _around_loading
    yield *compiler_switch(), _around_compiler


def _stop_all() -> None:
    for each in interceptors.all:
        each.set_paused("forked", True)


interceptors: Listeners[Interceptor] = Listeners(_targets)
os.register_at_fork(after_in_child=_stop_all)
