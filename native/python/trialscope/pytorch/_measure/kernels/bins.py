"""Counts a share's values into its tensor's table.

The histogram's shift depends on the whole tensor's range, which no share knows. So a share counts at a level,
which is a shift that cannot be too great, and the host merges the levels.
"""

from typing import Any

import triton
import triton.language as tl

from trialscope.pytorch._measure.kernels.elements import is_binned, load_where, rank_of
from trialscope.pytorch._measure.kernels.layout import (
    ANCHOR,
    BLOCK,
    FIRST_SLOT,
    LANES,
    LEVEL_SLOTS,
    MOST_SHIFT,
    NARROW_BINS,
    SAMPLED_BIT,
    WIDE_SLOTS,
)
from trialscope.pytorch._measure.kernels.sums import load_around

_SIGN = tl.constexpr(-(1 << 31))
_TAIL = tl.constexpr(16)  # a bin is exact if no more values than this lie in it or beyond it
_DEPTH = tl.constexpr(127)  # of the magnitudes that `count_together` has a local bin for: 31 octaves


@triton.jit
def shift_between(low: tl.tensor, high: tl.tensor) -> Any:
    shifts = tl.arange(0, 32).to(tl.int64)
    spans = (high.to(tl.int64) >> shifts) - (low.to(tl.int64) >> shifts)
    return tl.sum(((spans >= NARROW_BINS) & (shifts < MOST_SHIFT)).to(tl.int32))


@triton.jit
def level_for(table: tl.tensor, low: tl.tensor, high: tl.tensor, shift: tl.tensor) -> Any:
    """A narrow level has slots only around the anchor, which is a rank of the first narrow share to come."""
    level = shift
    if shift < MOST_SHIFT:
        word = (table + ANCHOR).to(tl.pointer_type(tl.int32))
        earlier = tl.atomic_cas(word, tl.zeros([], tl.int32), low ^ _SIGN, sem="relaxed")  # never 0 if finite
        anchor = tl.where(earlier == 0, low, earlier ^ _SIGN)
        level = shift_between(tl.minimum(low, anchor), tl.maximum(high, anchor))
    return level


@triton.jit
def _add(
    table: tl.tensor, level: tl.tensor, keys: tl.tensor, amounts: tl.tensor, is_counted: tl.tensor
) -> None:
    first = tl.where(level < MOST_SHIFT, WIDE_SLOTS + level * LEVEL_SLOTS, 0)
    slots = keys & tl.where(level < MOST_SHIFT, LEVEL_SLOTS - 1, WIDE_SLOTS - 1)
    tl.atomic_add(table + FIRST_SLOT + first + slots, amounts, mask=is_counted, sem="relaxed")


@triton.jit
def count_singly(
    table: tl.tensor,
    level: tl.tensor,
    elements: tl.tensor,
    count: tl.tensor,
    left: tl.tensor,
    whole: tl.tensor,
    factor: tl.tensor,
    kind: tl.constexpr,
) -> None:
    at = 0
    while at < count:
        values = load_around(elements, at + tl.arange(0, BLOCK), count, left, whole, factor, kind)
        _add(table, level, rank_of(values) >> level, 1, is_binned(values))
        at += BLOCK


@triton.jit
def count_together(
    table: tl.tensor,
    level: tl.tensor,
    top: tl.tensor,
    elements: tl.tensor,
    count: tl.tensor,
    left: tl.tensor,
    whole: tl.tensor,
    factor: tl.tensor,
    kind: tl.constexpr,
) -> None:
    """For many values, which would queue for the same few slots. `top` is the greatest magnitude's key."""
    local = tl.zeros([256], tl.int32)  # the last bin takes what is not counted
    at = 0
    while at < count:
        values = load_around(elements, at + tl.arange(0, BLOCK), count, left, whole, factor, kind)
        keys = rank_of(values) >> level
        depths = tl.where(level < MOST_SHIFT, 0, top - tl.maximum(keys, -1 - keys))
        bins = tl.where(level < MOST_SHIFT, keys & (LEVEL_SLOTS - 1), depths + tl.where(keys < 0, _DEPTH, 0))
        local += tl.histogram(tl.where(is_binned(values) & (depths < _DEPTH), bins, 255), 256)
        _add(table, level, keys, 1, is_binned(values) & (depths >= _DEPTH))
        at += BLOCK
    index = tl.arange(0, 256)
    wide_keys = tl.where(index < _DEPTH, top - index, -1 - (top - (index - _DEPTH)))
    own_keys = tl.where(level < MOST_SHIFT, index, wide_keys)
    _add(table, level, own_keys, local.to(tl.int64), (index < 2 * _DEPTH) & (local > 0))


@triton.jit
def bulk_between(lows: tl.tensor, highs: tl.tensor, low: tl.tensor, high: tl.tensor) -> Any:
    """The outermost keys that more than _TAIL lanes reach, from each lane's least and greatest key."""
    first, last = high, low
    for bit in tl.static_range(10, -1, -1):
        reaching = (lows <= first - (1 << bit)).to(tl.int32) + (
            (highs >= last + (1 << bit)).to(tl.int32) << 16
        )
        both = tl.sum(reaching)
        first -= tl.where((both & 0xFFFF) > _TAIL, 1 << bit, 0)
        last += tl.where((both >> 16) > _TAIL, 1 << bit, 0)
    return first, last


@triton.jit
def count_sample(
    table: tl.tensor,
    level: tl.tensor,
    shift: tl.tensor,
    first: tl.tensor,
    last: tl.tensor,
    elements: tl.tensor,
    count: tl.tensor,
    stride: tl.tensor,
    seed: tl.tensor,
    factor: tl.tensor,
    kind: tl.constexpr,
) -> Any:
    """Takes an element at a hashed place in each stride. Gives how many of them were of the bulk."""
    found = tl.zeros([LANES], tl.int32)
    at = 0
    while at < count:
        starts = at + tl.arange(0, LANES) * stride
        hashed = (starts + seed).to(tl.uint32) * 0x7FEB352D
        hashed = (hashed ^ (hashed >> 15)) * 0x2C1B3C6D
        places = starts + ((hashed ^ (hashed >> 16)) >> 1).to(tl.int32) % stride
        values = load_where(elements + places, places < count, kind) * factor
        ranks = rank_of(values)
        is_bulk = is_binned(values) & (ranks >> shift >= first) & (ranks >> shift <= last)
        _add(table, level, ranks >> level, tl.full([LANES], 1, tl.int64) << SAMPLED_BIT, is_bulk)
        found += is_bulk.to(tl.int32)
        at += LANES * stride
    return tl.sum(found)


@triton.jit
def count_tails(
    table: tl.tensor,
    level: tl.tensor,
    shift: tl.tensor,
    first: tl.tensor,
    last: tl.tensor,
    has_tail: tl.tensor,
    elements: tl.tensor,
    count: tl.tensor,
    factor: tl.tensor,
    kind: tl.constexpr,
    width: tl.constexpr,
) -> None:
    """Reads again the few lanes that have any value outside the bulk."""
    so_far = tl.cumsum(has_tail.to(tl.int32), 0)
    lanes = tl.sum((so_far[:, None] <= tl.arange(0, 2 * _TAIL)[None, :]).to(tl.int32), 0)[:, None]
    index = tl.arange(0, 64)[None, :]
    offsets = lanes * width + index // width * (LANES * width) + index % width
    at = 0
    while at < count:
        values = load_where(elements + at + offsets, (lanes < LANES) & (offsets < count - at), kind) * factor
        ranks = rank_of(values)
        is_tail = is_binned(values) & ((ranks >> shift < first) | (ranks >> shift > last))
        _add(table, level, ranks >> level, 1, is_tail)
        at += 64 * LANES
