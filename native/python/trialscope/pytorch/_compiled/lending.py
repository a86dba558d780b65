"""What the ops do when a compiled graph runs: they call the same taps and hooks that eager code would."""

import itertools
import sys
import threading
import weakref
from types import FrameType
from typing import Any, Protocol

import torch
from torch.autograd.function import BackwardCFunction

from trialscope.pytorch._compiled.layouts import put_together
from trialscope.pytorch._compiled.loans import GradientHook, loans
from trialscope.pytorch._unobserved import is_capturing, unobserved

# What the compiler found out about each tensor, as bits.
IS_UNREADABLE = 1  # so it is not among those that the op is given
HAS_GRADIENT = 2
IS_LAST = 4  # it is the one that was lent last, unchanged: a container's output, or the next module's input
IS_INPUT = 8  # of a module that has returned. It is never given

_HOOKS = "_trialscope_hooks"


class Borrower(Protocol):
    def hear(self, *passed: object) -> None: ...
    def hear_unseen(self) -> None: ...


_borrowers: weakref.WeakValueDictionary[int, Borrower] = weakref.WeakValueDictionary()
_numbers = itertools.count()


@unobserved
def enrol(borrower: Borrower) -> torch.Tensor:
    """Its number, as a tensor: an input of the graph, which like blocks and other processes can then share.

    It has an axis, or else the compiler might move it to the GPU.
    """
    _borrowers[number := next(_numbers)] = borrower
    with torch.inference_mode(False):
        return torch.tensor([number], device="cpu")


class _Hooks(list[GradientHook]):
    """Unlike a list, it can be referred to weakly."""


class _Last(threading.local):
    """The meters know a tensor that comes again by its identity. That of the graph's buffers says nothing."""

    tensor: torch.Tensor | None = None  # emptied
    hooks: weakref.ref[_Hooks] | None = None


_last = _Last()


def _running_node() -> Any:
    """Autograd's one node for the whole graph, which lives for as long as a backward pass could come."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "forward" and isinstance(
            node := frame.f_locals.get("ctx"), BackwardCFunction
        ):
            return node
        frame = frame.f_back
    return None


def _new_hooks(place: int, at: int) -> _Hooks | None:
    if (node := _running_node()) is None:
        return None
    vars(node).setdefault(_HOOKS, {})[place, at] = hooks = _Hooks()
    return hooks


def _stand_ins(tensors: list[torch.Tensor], facts: list[int], place: int) -> list[torch.Tensor]:
    given, made, loans.hooks = iter(tensors), [], {}
    for at, fact in enumerate(facts):
        last = _last.tensor if fact & IS_LAST else None
        hooks = None
        if fact & (IS_UNREADABLE | IS_INPUT):
            tensor = torch.empty(0, device="meta") if last is None else last
        elif last is not None:
            tensor, hooks = last, None if _last.hooks is None else _last.hooks()
            tensor.data = next(given)
        else:
            tensor, hooks = next(given).data, _new_hooks(place, at) if fact & HAS_GRADIENT else None
        loans.hooks[id(tensor)] = hooks
        made.append(tensor)
    if made:
        _last.tensor, _last.hooks = tensor, None if hooks is None else weakref.ref(hooks)
    return made


def hear_eagerly(number: torch.Tensor, tensors: list[torch.Tensor], layout: str) -> None:
    """From a graph that autograd follows op by op, as that of the backend "eager"."""
    if (borrower := _borrower_of(number)) is not None:
        borrower.hear(*put_together(layout, tensors))


@unobserved
def _borrower_of(number: torch.Tensor) -> Borrower | None:
    return _borrowers.get(number.tolist()[0])


@unobserved
def lend(
    number: torch.Tensor,
    tensors: list[torch.Tensor],
    facts: list[int],
    layout: str,
    place: int,
    tracks_gradients: bool,
) -> None:
    if (borrower := _borrower_of(number)) is None:
        _last.tensor = None
        return
    with torch.set_grad_enabled(tracks_gradients):
        if is_capturing():  # the loop's own CUDA graph will not leave them as they are now
            return borrower.hear_unseen()
        try:
            borrower.hear(*put_together(layout, _stand_ins(tensors, facts, place)))
        finally:
            loans.hooks = None
            if _last.tensor is not None:
                _last.tensor.data = _last.tensor.new_empty(0)


def lend_gradient(gradient: torch.Tensor, place: int, at: int) -> None:
    for hook in getattr(torch._C._current_autograd_node(), _HOOKS, {}).get((place, at), ()):
        hook((gradient,))
