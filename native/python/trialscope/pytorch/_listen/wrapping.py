"""Where PyTorch has no hook, its own functions are wrapped for as long as anything listens."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

L = TypeVar("L")
# A class or a module, the name of its function, and what makes that function's wrapper.
Target = tuple[object, str, Callable[[Any], Any]]


class Listeners(Generic[L]):
    def __init__(self, targets: Callable[[], Iterable[Target]]) -> None:
        self.all: tuple[L, ...] = ()  # replaced and never changed, since one may leave while it is being told
        self._targets = targets
        self._wrapped: list[tuple[object, str, Any, Any]] = []

    @contextmanager
    def including(self, listener: L) -> Iterator[None]:
        self.add(listener)
        try:
            yield
        finally:
            self.remove(listener)

    def add(self, listener: L) -> None:
        if not self._wrapped:
            self._wrap()
        self.all += (listener,)

    def renew(self) -> None:
        """Once the library that has the targets is imported."""
        if self.all and not self._wrapped:
            self._wrap()

    def _wrap(self) -> None:
        for owner, name, wrap in self._targets():
            if (original := vars(owner).get(name)) is not None:
                setattr(owner, name, wrapper := wrap(original))
                self._wrapped.append((owner, name, original, wrapper))

    def remove(self, listener: L) -> None:
        self.all = tuple(each for each in self.all if each is not listener)
        while self._wrapped and not self.all:
            owner, name, original, wrapper = self._wrapped.pop()
            if vars(owner).get(name) is wrapper:  # or another library has wrapped it since
                setattr(owner, name, original)
