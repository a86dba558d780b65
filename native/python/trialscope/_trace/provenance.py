"""Follows each non-finite value from op to op, so that the one which did the harm leads back to its origin.

The first non-finite value of a step is often harmless: a mask's -inf, or a NaN that nothing goes on to use.
An op is whatever token the tracer likes. Flags are those of `_arrays.non_finite_flags`.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Generic, TypeVar

from trialscope._trace.facts import Op, Origin

T = TypeVar("T")
NAN, POSITIVE_INF, NEGATIVE_INF = 1, 2, 4
_birth_order = itertools.count()


@dataclass(eq=False)
class Birth(Generic[T]):
    op: T | None  # None if the value came from outside
    is_intended: bool = False  # a constant or a mask
    outside: object = None  # the tracer's token for that tensor
    mask: "Birth[T] | None" = None  # the intended value that the op made this one of
    is_backward: bool = False
    first_used_by: T | None = None
    hidden_by: T | None = None
    order: int = field(default_factory=_birth_order.__next__)


@dataclass(frozen=True)
class Lineage(Generic[T]):
    """Of the non-finite elements of one tensor."""

    flags: int
    birth: Birth[T]
    made_nan_in: T | None = None
    escaped_in: T | None = None


def from_outside(flags: int, token: object, is_mask: bool) -> Lineage[T]:
    return Lineage(flags, Birth(None, is_mask, token))


def constant(flags: int, op: T) -> Lineage[T]:
    """For an infinity or NaN that an op was given as a number. It counts as one of that op's inputs."""
    return Lineage(flags, Birth(op, is_intended=True))


def follow(op: T, flags: int, inputs: Sequence[Lineage[T]], is_backward: bool) -> Lineage[T]:
    """Of an op's non-finite output, given those non-finite inputs that can have reached it."""
    for each in inputs:
        if each.birth.op is None and each.birth.first_used_by is None:
            each.birth.first_used_by = op
    accidents = [each for each in inputs if not each.birth.is_intended]
    # An infinity beside a NaN need not have had a part in it.
    parents = [each for each in inputs if each.flags & flags & NAN] or accidents or inputs
    parent = min(parents, key=lambda each: (each.birth.is_intended, each.birth.order), default=None)
    if parent is None:
        return Lineage(flags, Birth(op, is_backward=is_backward))
    if parent.birth.is_intended and flags & ~reduce(or_, (each.flags for each in parents)):
        return Lineage(flags, Birth(op, mask=parent.birth, is_backward=is_backward))
    made_nan_in, escaped_in = parent.made_nan_in, parent.escaped_in
    if made_nan_in is None and flags & ~parent.flags & NAN:
        made_nan_in = op
    if escaped_in is None and is_backward and not parent.birth.is_backward:
        escaped_in = op
    return Lineage(flags, parent.birth, made_nan_in, escaped_in)


def note_hidden(op: T, inputs: Sequence[Lineage[T]]) -> None:
    """For a forward op that took non-finite inputs, and gave finite floating numbers."""
    for each in inputs:
        if each.birth.hidden_by is None:
            each.birth.hidden_by = op
        if each.birth.op is None and each.birth.first_used_by is None:
            each.birth.first_used_by = op


def add_accomplices(origin: Origin, lineage: Lineage[T], op_of: Callable[[T], Op]) -> None:
    """Fills in the other ops that had a part in it."""

    def other(token: T | None) -> Op | None:
        op = None if token is None else op_of(token)
        return None if op is origin.op else op

    birth = lineage.birth
    origin.masked_by = other(birth.mask.op) if birth.mask is not None else None
    origin.first_used_by, origin.made_nan_in = other(birth.first_used_by), other(lineage.made_nan_in)
    if lineage.escaped_in is not None:
        origin.hidden_by, origin.escaped_in = other(birth.hidden_by), other(lineage.escaped_in)
