"""Tells of each call of `clip_grad_norm_` and `clip_grad_value_`.

A program may have imported them by name before it was watched, so what they call is wrapped.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn.utils import clip_grad

from trialscope.pytorch._listen.wrapping import Listeners, Target
from trialscope.pytorch._versions import RELEASE

# It is given the parameters, or only their gradients if the parameters came from an iterator; and the limit.
ClipListener = Callable[[list[torch.Tensor], float], None]


def _around_norm(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def clip(parameters: Any, max_norm: Any, *args: Any, **kwargs: Any) -> Any:
        for listener in () if torch.compiler.is_compiling() else listeners.all:
            listener(parameters, max_norm)
        return original(parameters, max_norm, *args, **kwargs)

    return clip


def _around_grouping(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def group(*args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_compiling() and sys._getframe(1).f_code.co_name == "clip_grad_value_":
            known = sys._getframe(1).f_locals
            given, gradients = known.get("parameters"), known.get("grads", [])
            for listener in listeners.all if gradients else ():
                listener(given if isinstance(given, list) else gradients, known.get("clip_value", 0.0))
        return original(*args, **kwargs)

    return group


class _Closure:
    """Stands for the variable `func` of a decorator's wrapper, as an attribute."""

    def __init__(self, wrapper: Any) -> None:
        cell = wrapper.__closure__[wrapper.__code__.co_freevars.index("func")]
        vars(self).update(cell=cell, func=cell.cell_contents)

    def __setattr__(self, name: str, value: object) -> None:
        vars(self)[name] = vars(self)["cell"].cell_contents = value


def _around_whole(original: Callable[..., Any]) -> Callable[..., Any]:
    telling = _around_norm(original)

    @functools.wraps(original)
    def clip(parameters: Any, *args: Any, **kwargs: Any) -> Any:
        listed = [parameters] if isinstance(parameters, torch.Tensor) else list(parameters)
        return telling(listed, *args, **kwargs)

    return clip


def _targets() -> Iterator[Target]:
    if RELEASE >= (2, 6):
        yield clip_grad, "_clip_grads_with_norm_", _around_norm
        yield torch.nn.utils, "clip_grads_with_norm_", _around_whole  # which Accelerate calls
    elif "func" in getattr(getattr(clip_grad.clip_grad_norm_, "__code__", None), "co_freevars", ()):
        yield _Closure(clip_grad.clip_grad_norm_), "func", _around_whole
    yield clip_grad, "_group_tensors_by_device_and_dtype", _around_grouping


listeners: Listeners[ClipListener] = Listeners(_targets)
