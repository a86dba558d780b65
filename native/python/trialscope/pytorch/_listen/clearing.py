"""Tells of each call of `zero_grad`, an optimizer's or a module's."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._compile import _disable_dynamo

from trialscope.pytorch._listen.interception import Interceptor
from trialscope.pytorch._listen.wrapping import Listeners, Target
from trialscope.pytorch._trace.function_modes import mode_at, mode_count


def _around(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def zero_grad(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return original(*args, **kwargs)
        for listener in listeners.all:
            listener()
        # Zeros would overwrite a gradient that the tape may have as an input.
        drops_them = kwargs.get("set_to_none", args[1] if len(args) > 1 else True)
        mode = mode_at(0) if drops_them and mode_count() == 1 else None
        if not isinstance(mode, Interceptor) or not mode.skips_clearing:
            return original(*args, **kwargs)
        try:  # or the mode would be called twice for each parameter
            torch._C._pop_torch_function_stack()
            return original(*args, **kwargs)
        finally:
            if not mode_count():
                torch._C._push_on_torch_function_stack(mode)

    return zero_grad


def _targets() -> Iterator[Target]:
    # The compiler stops at an optimizer's, and has to stop at its wrapper instead.
    yield torch.optim.Optimizer, "zero_grad", lambda original: _disable_dynamo(_around(original))
    yield torch.nn.Module, "zero_grad", _around


listeners: Listeners[Callable[[], None]] = Listeners(_targets)
