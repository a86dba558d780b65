"""Tells of each call of `backward`, before any mode or tensor subclass hears of it.

PyTorch has no hook that shows what a backward pass starts from, so both ways to call it are wrapped.
"""

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType, MethodType
from typing import Any, NamedTuple

import torch

from trialscope.pytorch._listen.wrapping import Listeners, Target
from trialscope.pytorch._unobserved import uncompiled

_ROOTS = (torch.Tensor, torch.autograd.graph.GradientEdge)


class BackwardCall(NamedTuple):
    roots: tuple[Any, ...]  # tensors, or edges of the graph
    gradients: tuple[Any, ...]  # that were given for them, if any. One may be None
    keeps_graph: bool = False


class BackwardListener(NamedTuple):
    """It is told with the user's modes still on, and must not raise."""

    before: Callable[[BackwardCall], None]
    after: Callable[[BackwardCall], None]  # also if the pass has raised. The last to listen is told first


class _Thread(threading.local):
    may_be_in_call = False


_thread = _Thread()


def _is_nested() -> bool:
    """By the stack, since Ctrl-C could leave the thread's flag set."""
    frame: FrameType | None = sys._getframe()
    wrappers = 0
    while frame is not None and wrappers < 2:
        wrappers, frame = wrappers + (frame.f_code is _Wrapper.__call__.__code__), frame.f_back
    return wrappers == 2


def _listed(given: object) -> tuple[Any, ...]:
    """An iterator is passed over, since reading it would use it up."""
    if isinstance(given, _ROOTS):
        return (given,)
    return tuple(given) if isinstance(given, (list, tuple)) else ()


@uncompiled
def _begin(
    names: tuple[str, ...], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Callable[[], None] | None:
    """Gives what ends the call, unless it is within another, which a device's thread may be running."""
    if torch._C._current_graph_task_id() != -1 or (_thread.may_be_in_call and _is_nested()):
        return None
    _thread.may_be_in_call = True
    given = dict(zip(names, args, strict=False), **kwargs)
    keeps_graph = bool(given.get("retain_graph") or given.get("create_graph"))
    call, told = (
        BackwardCall(_listed(given.get(names[0])), _listed(given.get(names[1])), keeps_graph),
        listeners.all,
    )
    for listener in told:
        listener.before(call)
    return functools.partial(_end, call, told)


@uncompiled
def _end(call: BackwardCall, told: tuple[BackwardListener, ...]) -> None:
    _thread.may_be_in_call = False
    for listener in reversed(told):
        listener.after(call)


class _Wrapper:
    """PyTorch gives this to modes and subclasses in place of the original, so it has to equal that."""

    def __init__(self, names: tuple[str, str], original: Callable[..., Any]) -> None:
        functools.update_wrapper(self, original)
        self._names, self._original = (*names, "retain_graph", "create_graph"), original

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        end = _begin(self._names, args, kwargs)
        try:
            return self._original(*args, **kwargs)
        finally:
            if end is not None:
                end()

    def __get__(self, tensor: object, _: object = None) -> Any:
        return self if tensor is None else MethodType(self, tensor)

    def __eq__(self, other: object) -> bool:
        return other is self or self._original == other

    def __hash__(self) -> int:
        return hash(self._original)


def _targets() -> Iterator[Target]:
    # Within a compiled function, the compiler is to pass over our frames as it does over the original's.
    for method in (_Wrapper.__call__, _Wrapper.__get__, _Wrapper.__eq__, _Wrapper.__hash__):
        torch._dynamo.eval_frame.skip_code(method.__code__)
    yield torch.Tensor, "backward", functools.partial(_Wrapper, ("self", "gradient"))
    yield torch.autograd, "backward", functools.partial(_Wrapper, ("tensors", "grad_tensors"))


listeners: Listeners[BackwardListener] = Listeners(_targets)
