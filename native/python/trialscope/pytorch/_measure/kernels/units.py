"""Finds the units that are anywhere above 0. A unit is read only until it has shown that it lives."""

from typing import Any

import triton
import triton.language as tl

from trialscope.pytorch._measure.kernels.elements import elements_at, load_where
from trialscope.pytorch._measure.kernels.layout import ADJACENT_UNITS

_ROWS = tl.constexpr(32)  # of adjacent units, that are read at once
_DEPTH = tl.constexpr(2048)  # elements of a single unit, likewise
_FEW = tl.constexpr(32)  # units, which are read faster one by one than side by side


@triton.jit
def _lives(
    elements: tl.tensor,
    at: tl.tensor,
    end: tl.tensor,
    inner: tl.tensor,
    period: tl.tensor,
    kind: tl.constexpr,
) -> Any:
    """Of one unit, which has `inner` elements in each `period`."""
    live = 0
    while (at < end) & (live == 0):
        places = at + tl.arange(0, _DEPTH)
        values = load_where(elements + (places // inner) * period + places % inner, places < end, kind)
        live = tl.max(tl.where(values <= 0, 0, 1))
        at += _DEPTH
    return live > 0


@triton.jit
def mark_live_units(
    address: tl.tensor,
    count: tl.tensor,
    flags: tl.tensor,
    unit_count: tl.tensor,
    inner: tl.tensor,
    slices: tl.tensor,
    kind: tl.constexpr,
) -> None:
    """A program takes a slice of one unit's elements, or of several units' if they are adjacent."""
    unit_count, inner, slices = unit_count.to(tl.int64), inner.to(tl.int32), slices.to(tl.int32)
    breadth, index = tl.where(inner == 1, ADJACENT_UNITS, 1), tl.arange(0, ADJACENT_UNITS)
    first = (tl.program_id(0) // slices).to(tl.int64) * breadth
    elements, each = elements_at(address, kind) + first * inner, (count // unit_count).to(tl.int32)
    length = tl.cdiv(each, slices)
    begin = tl.program_id(0) % slices * length
    at, end = begin, tl.minimum(begin + length, each)
    doubtful = tl.minimum(unit_count - first, breadth).to(tl.int32)
    is_own = index < doubtful
    is_doubtful = is_own

    # Most units show life within a few rows, so those that are left get a while before each is read alone.
    while (inner == 1) & (at < end) & ((doubtful > _FEW) | (at - begin < 2 * _ROWS * doubtful)):
        rows = (at + tl.arange(0, _ROWS))[:, None]
        values = load_where(
            elements + rows * unit_count + index[None, :], (rows < end) & is_doubtful[None, :], kind
        )
        is_doubtful &= tl.min((values <= 0).to(tl.int32), 0) > 0
        doubtful = tl.sum(is_doubtful.to(tl.int32))
        at += _ROWS
    unit = -1
    while (at < end) & (doubtful > 0):
        unit = tl.min(tl.where(is_doubtful & (index > unit), index, ADJACENT_UNITS))
        if _lives(elements + unit, at, end, inner, unit_count * inner, kind):
            is_doubtful &= index != unit
        doubtful -= 1
    tl.store(flags.to(tl.int64).to(tl.pointer_type(tl.int8)) + first + index, 1, mask=is_own & ~is_doubtful)
