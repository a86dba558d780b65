"""Finds objects that the program made before anything listened."""

import gc
import itertools
from collections.abc import Iterator
from typing import TypeVar

T = TypeVar("T")


def with_subclasses(kind: type[T]) -> Iterator[type[T]]:
    yield kind
    for subclass in kind.__subclasses__():
        yield from with_subclasses(subclass)


def instances_of(kind: type[T]) -> list[T]:
    """It searches the heap, in tens of milliseconds, and asks nothing of any object."""
    kinds, everything = set(map(id, with_subclasses(kind))), gc.get_objects()
    return list(itertools.compress(everything, map(kinds.__contains__, map(id, map(type, everything)))))
