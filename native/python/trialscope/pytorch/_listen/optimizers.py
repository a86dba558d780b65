"""Finds the program's optimizers: those that exist, and each that is made while anything listens."""

import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from torch.optim import Optimizer

from trialscope._tracebacks import drop_frames
from trialscope.pytorch._configured import remember_settings
from trialscope.pytorch._heap import instances_of
from trialscope.pytorch._listen.wrapping import Listeners, Target

# It is given an optimizer that has just been made, copied or loaded, and must not raise.
OptimizerListener = Callable[[Optimizer], None]

# By id and in order. None until the heap has been searched, and again once one could have been missed.
_known: weakref.WeakValueDictionary[int, Optimizer] | None = None


def live_optimizers() -> list[Optimizer]:
    """With those that only wrap another. While anything listens, only the first call searches."""
    global _known
    if _known is None or not listeners.all:
        _known = weakref.WeakValueDictionary({id(each): each for each in instances_of(Optimizer)})
        for each in _known.values():
            remember_settings(each)
    return [each for each in _known.values() if "param_groups" in vars(each)]


def _around_making(original: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(original)
    def make(optimizer: Optimizer, *args: Any, **kwargs: Any) -> None:
        try:
            original(optimizer, *args, **kwargs)
        except Exception as error:  # whose traceback is not to have this frame
            drop_frames(error)
            raise
        remember_settings(optimizer)
        if _known is not None:
            _known[id(optimizer)] = optimizer
        for listener in listeners.all:
            listener(optimizer)

    return make


def _targets() -> Iterator[Target]:
    global _known
    _known = None
    yield Optimizer, "__init__", _around_making
    yield Optimizer, "__setstate__", _around_making


listeners: Listeners[OptimizerListener] = Listeners(_targets)
