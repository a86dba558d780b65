"""Gluon has no hook on the backward pass, but every way to start one ends in the same C function."""

from collections.abc import Callable
from typing import Any

from mxnet.base import _LIB

_backward = _LIB.MXAutogradBackwardEx
_hooks: list["BackwardHook"] = []


def _backward_then_hooks(*arguments: Any) -> Any:
    status = _backward(*arguments)
    for hook in list(_hooks) if status == 0 else ():
        hook.call()
    return status


class BackwardHook:
    """Calls a function after each backward pass, until it is detached."""

    def __init__(self, call: Callable[[], None]) -> None:
        self.call = call
        _hooks.append(self)
        _LIB.MXAutogradBackwardEx = _backward_then_hooks

    def detach(self) -> None:
        _hooks.remove(self)
        if not _hooks:
            _LIB.MXAutogradBackwardEx = _backward
