"""Tells of each capture and each replay of a CUDA graph, other than PyTorch's own."""

import functools
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch import nn

from trialscope.pytorch._hook_tables import lifted_from
from trialscope.pytorch._listen.wrapping import Listeners, Target
from trialscope.pytorch._unobserved import captures, rerunning

_MAKE = "make_graphed_callables"


class GraphListener(NamedTuple):
    """It is told outside the capture. Only `before_replay` may raise, and then there is no replay."""

    before_capture: Callable[[], None]
    after_capture: Callable[[object], None]
    before_replay: Callable[[object], None]
    after_replay: Callable[[bool], None]  # is told whether it was launched
    on_graphed: Callable[[list[nn.Module]], None]  # by make_graphed_callables


def _around_beginning(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def capture_begin(graph: object, *args: Any, **kwargs: Any) -> None:
        for listener in listeners.all:
            listener.before_capture()
        original(graph, *args, **kwargs)
        captures.add(weakref.ref(graph, captures.discard))

    return capture_begin


def _around_ending(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def capture_end(graph: object) -> None:
        try:
            original(graph)
        finally:
            captures.discard(weakref.ref(graph))
        for listener in listeners.all:
            listener.after_capture(graph)

    return capture_end


def _around_replay(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def replay(graph: object) -> None:
        # The compiler's graphs and graphed callables are replayed within passes that the hooks see.
        is_own = str(sys._getframe(1).f_globals.get("__name__")).startswith("torch.")
        told, is_launched = () if is_own else listeners.all, False
        for listener in told:
            listener.before_replay(graph)
        try:
            original(graph)
            is_launched = True
        finally:
            for listener in told:
                listener.after_replay(is_launched)

    return replay


def _around_making(original: Callable[..., Any]) -> Callable[..., Any]:
    """It refuses a module that has hooks, and its passes on the sample are not the loop's."""

    @functools.wraps(original)
    def make(callables: Any, *args: Any, **kwargs: Any) -> Any:
        given = callables if isinstance(callables, tuple) else (callables,)
        modules = [each for each in given if isinstance(each, nn.Module)]
        with rerunning(), ExitStack() as lifting:
            for each in dict.fromkeys(modules):
                lifting.enter_context(lifted_from(each))
            graphed = original(callables, *args, **kwargs)
        for listener in listeners.all:
            listener.on_graphed(modules)
        return graphed

    return make


def _targets() -> Iterator[Target]:
    captures.clear()
    yield torch.cuda.CUDAGraph, "capture_begin", _around_beginning
    yield torch.cuda.CUDAGraph, "capture_end", _around_ending
    yield torch.cuda.CUDAGraph, "replay", _around_replay
    make = torch.cuda.make_graphed_callables
    for module in list(sys.modules.values()):  # with those that have imported it by name
        if type(module) is type(sys) and vars(module).get(_MAKE) is make:
            yield module, _MAKE, _around_making


listeners: Listeners[GraphListener] = Listeners(_targets)
