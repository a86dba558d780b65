"""Tells of each call of an nn.DataParallel before it begins, and of each module that is replicated."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import nn

from trialscope.pytorch._listen.wrapping import Listeners, Target
from trialscope.pytorch._trace.replicas import REPLICATE, has_replicas


class ReplicationListener(NamedTuple):
    """It is told on the caller's thread, and must not raise."""

    before_call: Callable[[nn.Module], None]  # of a wrapper, which can still be given hooks
    before_replicating: Callable[[nn.Module], None]


class _WrapperCalls:
    """A descriptor, so that it is in no traceback. Accelerate has bound `forward` before any run begins."""

    def __get__(self, wrapper: Any, kind: Any = None) -> Any:
        if wrapper is None:
            return nn.Module._call_impl
        if not torch.compiler.is_compiling() and has_replicas(wrapper):
            for listener in _listeners.all:
                listener.before_call(wrapper)
        return super(nn.DataParallel, wrapper)._call_impl  # type: ignore[misc]


def _around(original: Callable[..., bool]) -> Callable[..., bool]:
    @functools.wraps(original)
    def is_replicatable(module: nn.Module, *memo: Any) -> bool:
        for listener in () if memo else _listeners.all:  # only its calls of itself have one
            listener.before_replicating(module)
        return original(module, *memo)

    return is_replicatable


def _targets() -> Iterator[Target]:
    yield REPLICATE, "_replicatable_module", _around


_listeners: Listeners[ReplicationListener] = Listeners(_targets)


@contextmanager
def including(listener: ReplicationListener) -> Iterator[None]:
    nn.DataParallel._call_impl = _WrapperCalls()  # type: ignore[method-assign, assignment]
    try:
        with _listeners.including(listener):
            yield
    finally:
        if not _listeners.all:
            del nn.DataParallel._call_impl
