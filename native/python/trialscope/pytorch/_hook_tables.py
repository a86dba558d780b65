"""Leaves our hooks out of copies, pickles and TorchScript versions of a module.

A module keeps its hooks in OrderedDicts, to which other hooks' handles refer, so they cannot be swapped for
a class of ours. Each is given methods of its own instead, for as long as it holds a hook of ours. A call of
the module goes through `items`, which is left alone.
"""

import weakref
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn
from torch.utils.hooks import RemovableHandle

_TABLES = (
    "_forward_pre_hooks",
    "_forward_pre_hooks_with_kwargs",
    "_forward_hooks",
    "_forward_hooks_with_kwargs",
)
_METHODS = ("values", "__reduce_ex__")  # for torch.jit; and for copy and pickle


class _Screen:
    def __init__(self, table: OrderedDict[int, Any]) -> None:
        self._table = weakref.ref(table)
        self.hidden: set[int] = set()

    def _others(self) -> dict[int, Any]:
        return {key: hook for key, hook in (self._table() or {}).items() if key not in self.hidden}

    def values(self) -> Any:
        return self._others().values()

    def __reduce_ex__(self, _: object) -> tuple[Any, ...]:
        return OrderedDict, (), None, None, iter(self._others().items())


def _refill(table: OrderedDict[int, Any], items: list[tuple[int, Any]]) -> None:
    table.clear()
    table.update(items)


class HiddenHook:
    """Takes over the handle of a forward hook or pre-hook."""

    def __init__(self, module: nn.Module, handle: RemovableHandle) -> None:
        self._handle = handle
        self._tables = [table for name in _TABLES if handle.id in (table := getattr(module, name))]
        for table in self._tables:
            # PyTorch 2.11's compiler takes them in the plain dict's order, which prepending does not change.
            if list(table) != list(dict.keys(table)):
                _refill(table, list(table.items()))
            if "_screen" not in vars(table):
                screen = _Screen(table)
                vars(table).update({name: getattr(screen, name) for name in _METHODS}, _screen=screen)
            table._screen.hidden.add(handle.id)

    def remove(self) -> None:
        self._handle.remove()
        while self._tables:
            table = self._tables.pop()
            table._screen.hidden.discard(self._handle.id)
            if not table._screen.hidden:
                for name in (*_METHODS, "_screen"):
                    delattr(table, name)


@contextmanager
def lifted_from(module: nn.Module) -> Iterator[None]:
    """Takes our hooks off it and all within it, and puts them back in their places."""
    everywhere = (getattr(each, name) for each in module.modules() for name in _TABLES)
    tables = [table for table in everywhere if hasattr(table, "_screen")]
    saved = [list(table.items()) for table in tables]
    try:
        for table in tables:
            for key in table._screen.hidden:
                del table[key]
        yield
    finally:
        for table, items in zip(tables, saved, strict=True):
            _refill(table, items)
