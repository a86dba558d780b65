"""Tells at a glance that tensors lie where, and as, those of an earlier step did.

What was worked out for those then still holds. A fingerprint covers each tensor's type, address, device,
dtype, shape and strides, and keeps no tensor alive.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Generic, TypeVar

import torch

from trialscope import _native

T = TypeVar("T")
_MOST_REMEMBERED = 64
# From PyTorch 2.10. Without it nothing has a fingerprint, and all is worked out anew.
EXCHANGE = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)

# None if one is no tensor, or has no plain memory.
fingerprint: Callable[[Sequence[torch.Tensor | None]], bytes | None] = partial(
    _native.fingerprint, torch.Tensor, EXCHANGE
)


class Recent(Generic[T]):
    """Forgets what has been asked for least lately."""

    def __init__(self) -> None:
        self._known: dict[Hashable, T] = {}

    def get(self, key: Hashable) -> T | None:
        if (value := self._known.pop(key, None)) is not None:
            self._known[key] = value
        return value

    def put(self, key: Hashable, value: T) -> None:
        if len(self._known) >= _MOST_REMEMBERED:
            del self._known[next(iter(self._known))]
        self._known[key] = value


class GroupReader:
    """Applies a function such as `readable` to a group that comes at every step, unless it need not."""

    def __init__(self, read: Callable[[torch.Tensor], torch.Tensor | None]) -> None:
        self._read = read
        self._known: bytes | None = None  # of a group in which each was taken as it is, or left out
        self._left_out: list[int] = []

    def __call__(self, tensors: Sequence[torch.Tensor | None]) -> list[torch.Tensor | None]:
        if self._known is not None and fingerprint(tensors) == self._known:
            found = list(tensors)
            for at in self._left_out:
                found[at] = None
            return found
        found, self._known = [None if each is None else self._read(each) for each in tensors], None
        self._left_out = [at for at, each in enumerate(tensors) if found[at] is not each]
        if all(found[at] is None and _has_memory(tensors[at]) for at in self._left_out):
            self._known = fingerprint(tensors)
        return found


def _has_memory(tensor: torch.Tensor | None) -> bool:
    """So that nothing but its form can be why it was left out."""
    return type(tensor) is torch.Tensor and not (tensor.is_meta or tensor.is_nested)
