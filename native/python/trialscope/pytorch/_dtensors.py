"""What a DTensor's local tensor is of the whole: a copy, a shard, or one term of a sum."""

import math
import weakref
from typing import Any, NamedTuple

import torch


class Split(NamedTuple):
    """How a tensor lies over some workers. Those that do not hold different parts of it hold copies."""

    ranks: frozenset[int]
    parts: int


class Term(NamedTuple):
    """A worker's share of a tensor whose sum has yet to be taken."""

    first_rank: int  # of those whose terms add up to it
    workers: int  # how many they are
    factor: float


# By mesh, so that a thousand parameters share one set of a thousand ranks.
_ranks: weakref.WeakKeyDictionary[Any, frozenset[int]] = weakref.WeakKeyDictionary()


def _placements(tensor: torch.Tensor) -> tuple[Any, ...]:
    return getattr(tensor, "placements", ())


def local(tensor: torch.Tensor) -> torch.Tensor:
    """It waits for a collective that the program has begun, whose result is garbage until then."""
    inner: Any = getattr(tensor, "_local_tensor", tensor)
    is_awaited = type(inner).__name__ == "AsyncCollectiveTensor"
    return inner.trigger_wait() if is_awaited else inner  # type: ignore[no-any-return]


def is_partial(tensor: torch.Tensor) -> bool:
    """Then its local values are not its own."""
    split: Any = tensor
    return hasattr(tensor, "placements") and any(
        each.is_partial() and split.device_mesh.size(at) > 1 for at, each in enumerate(_placements(split))
    )


def split_of(tensor: Any) -> Split | None:
    """None unless it is a DTensor."""
    if not (placements := _placements(tensor)):
        return None
    mesh = tensor.device_mesh
    sizes = (
        mesh.size(at) for at, each in enumerate(placements) if not (each.is_replicate() or each.is_partial())
    )
    if mesh not in _ranks:
        _ranks[mesh] = frozenset(mesh.mesh.flatten().tolist())
    return Split(_ranks[mesh], math.prod(sizes))


def term_of(tensor: Any) -> Term | None:
    """Of a partial tensor. None if its terms are not simply added, as a norm's or a maximum's are not."""
    mesh, count, factor = tensor.device_mesh, 1, 1.0
    first = list(mesh.get_coordinate())
    for at, each in enumerate(tensor.placements):
        if each.is_partial():
            if type(each).__name__ != "Partial" or each.reduce_op not in ("sum", "avg"):
                return None
            first[at], count = 0, count * mesh.size(at)
            factor /= mesh.size(at) if each.reduce_op == "avg" else 1
    return Term(int(mesh.mesh[tuple(first)]), count, factor)
