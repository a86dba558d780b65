"""No mode sees a torch.autograd.Function being applied, but only the calls within it. The stack tells."""

import inspect
from collections.abc import Callable
from functools import lru_cache, partial
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch
from torch.autograd import Function

from trialscope.pytorch._heap import with_subclasses


class Application(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    caller: FrameType | None


def is_in_function() -> bool:
    """One turns gradients off. Unlike no_grad, it turns forward-mode ones off too."""
    return not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())


@lru_cache(1024)
def _function_of(forward: CodeType) -> type[Function] | None:
    is_its = (each for each in with_subclasses(Function) if "forward" in vars(each))
    return next(
        (each for each in is_its if getattr(inspect.unwrap(each.forward), "__code__", 0) is forward), None
    )


def _apply(kind: Any, *args: object) -> object:
    """It is looked up late, since a rerun replaces a reentrant checkpoint's."""
    return kind.apply(*args)


def _hand_on(_: object, *tensors: object) -> object:
    return tensors


def outermost_application(frame: FrameType | None) -> Application | None:
    found = None
    while frame is not None:
        if frame.f_code.co_name == "forward" and (kind := _function_of(frame.f_code)) is not None:
            found = kind, frame
        frame = frame.f_back
    if found is None:
        return None
    kind, frame = found
    names, rest, _, known = inspect.getargvalues(frame)
    args = (*map(known.get, names), *(known[rest] if rest else ()))
    has_context = bool(args) and isinstance(args[0], torch.autograd.function.FunctionCtx)
    is_ddps = kind.__module__ == "torch.nn.parallel.distributed"  # which only arms its reducer
    return Application(_hand_on if is_ddps else partial(_apply, kind), args[has_context:], frame.f_back)
