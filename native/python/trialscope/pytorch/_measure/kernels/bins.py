"""Counts a share's values into its tensor's table.

The histogram's shift depends on the whole tensor's range, which no share knows. So a share counts at a level,
which is a shift that cannot be too great, and the host merges the levels.
"""

from typing import Any

import triton
import triton.language as tl

from trialscope.pytorch._measure.kernels.elements import (
    decoded,
    is_binned,
    load_ragged,
    load_vectors,
    load_where,
    rank_of,
)
from trialscope.pytorch._measure.kernels.layout import (
    ANCHOR,
    FIRST_SLOT,
    LANES,
    LEVEL_SLOTS,
    MOST_SHIFT,
    NARROW_BINS,
    SAMPLED_BIT,
    WIDE_SLOTS,
)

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
def _flat(vectors: tl.tensor) -> Any:
    """Column by column, so that the values need not pass between threads on their way to `_add`."""
    return tl.reshape(tl.trans(vectors), [vectors.numel])


@triton.jit
def count_singly(
    table: tl.tensor,
    level: tl.tensor,
    elements: tl.tensor,
    begin: tl.tensor,
    end: tl.tensor,
    gap: tl.tensor,
    factor: tl.tensor,
    kind: tl.constexpr,
    width: tl.constexpr,
) -> None:
    at = 0
    while at < end:
        values = _flat(load_ragged(elements, at, begin, end, gap, kind, width)) * factor
        _add(table, level, rank_of(values) >> level, 1, is_binned(values))
        at += LANES * width


@triton.jit
def count_together(
    table: tl.tensor,
    level: tl.tensor,
    top: tl.tensor,
    elements: tl.tensor,
    begin: tl.tensor,
    end: tl.tensor,
    gap: tl.tensor,
    factor: tl.tensor,
    kind: tl.constexpr,
    width: tl.constexpr,
) -> None:
    """For many values, which would queue for the same few slots. `top` is the greatest magnitude's key."""
    local = tl.zeros([256], tl.int32)  # the last bin takes what is not counted
    at = 0
    while at < end:
        values = _flat(load_ragged(elements, at, begin, end, gap, kind, width)) * factor
        keys = rank_of(values) >> level
        depths = tl.where(level < MOST_SHIFT, 0, top - tl.maximum(keys, -1 - keys))
        bins = tl.where(level < MOST_SHIFT, keys & (LEVEL_SLOTS - 1), depths + tl.where(keys < 0, _DEPTH, 0))
        local += tl.histogram(tl.where(is_binned(values) & (depths < _DEPTH), bins, 255), 256)
        _add(table, level, keys, 1, is_binned(values) & (depths >= _DEPTH))
        at += LANES * width
    index = tl.arange(0, 256)
    wide_keys = tl.where(index < _DEPTH, top - index, -1 - (top - (index - _DEPTH)))
    own_keys = tl.where(level < MOST_SHIFT, index, wide_keys)
    _add(table, level, own_keys, local.to(tl.int64), (index < 2 * _DEPTH) & (local > 0))


@triton.jit
def bulk_between(lows: tl.tensor, highs: tl.tensor, first: tl.tensor, last: tl.tensor) -> Any:
    """Moves the outermost keys inwards until more than _TAIL lanes reach each.

    A round tries eight steps from both ends, which is usually enough. If not, the steps grow and then shrink.
    """
    step = 1
    while step > 0:
        depths = (tl.arange(0, 8)[None, :] + 1) * step
        is_low, is_high = lows[:, None] < first + depths, highs[:, None] > last - depths
        reaching = tl.sum(is_low.to(tl.int32) + (is_high.to(tl.int32) << 16), 0)
        rises = tl.sum(((reaching & 0xFFFF) <= _TAIL).to(tl.int32))
        falls = tl.sum(((reaching >> 16) <= _TAIL).to(tl.int32))
        first, last = first + rises * step, last - falls * step
        step = tl.where(tl.maximum(rises, falls) == 8, step * 8, step // 8)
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
    found = tl.zeros([2 * LANES], tl.int32)
    at = 0
    while at < count:
        starts = at + tl.arange(0, 2 * LANES) * stride
        hashed = (starts + seed).to(tl.uint32) * 0x7FEB352D
        hashed = (hashed ^ (hashed >> 15)) * 0x2C1B3C6D
        places = starts + ((hashed.to(tl.int64) * stride) >> 32).to(tl.int32)
        values = load_where(elements + places, places < count, kind) * factor
        ranks = rank_of(values)
        is_bulk = is_binned(values) & (ranks >> shift >= first) & (ranks >> shift <= last)
        _add(table, level, ranks >> level, tl.full([], 1, tl.int64) << SAMPLED_BIT, is_bulk)
        found += is_bulk.to(tl.int32)
        at += 2 * LANES * stride
    return tl.sum(found)


@triton.jit
def _chosen_lanes(is_chosen: tl.tensor, places: tl.tensor) -> Any:
    """The lane at each of `places` in the list of the chosen, which passes as 32 bytes to every thread."""
    own, words = tl.cumsum(is_chosen.to(tl.int32), 0) - 1, tl.arange(0, 8)[None, :]
    entries = tl.where(is_chosen, tl.arange(0, LANES) << ((own & 3) * 8), 0)
    listed = tl.sum(tl.where((own >> 2)[:, None] == words, entries[:, None], 0), 0)
    word = tl.sum(tl.where((places >> 2)[:, None] == words, listed[None, :], 0), 1)
    return (word >> ((places & 3) * 8)) & 0xFF


@triton.jit
def _add_tails(
    table: tl.tensor, level: tl.tensor, shift: tl.tensor, first: tl.tensor, last: tl.tensor, values: tl.tensor
) -> None:
    ranks = rank_of(values)
    is_tail = is_binned(values) & ((ranks >> shift < first) | (ranks >> shift > last))
    _add(table, level, ranks >> level, 1, is_tail)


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
    """Reads again the lanes that have any value outside the bulk. Several threads take turns at each."""
    tl.static_assert((LANES <= 256) & (2 * _TAIL <= 32), "the list of lanes would not fit")
    lane_count = tl.sum(has_tail.to(tl.int32))
    if lane_count > 0:
        turns, turn = LANES // lane_count, tl.arange(0, LANES) // lane_count
        lanes = _chosen_lanes(has_tail, tl.arange(0, LANES) - turn * lane_count)
        starts, step = tl.where(turn < turns, (turn * LANES + lanes) * width, count), turns * LANES * width
        at = 0
        while at < count:
            near = load_vectors(elements + at + starts, starts < count - at, width)
            far = load_vectors(elements + at + step + starts, starts < count - at - step, width)
            _add_tails(table, level, shift, first, last, decoded(_flat(near), kind) * factor)
            _add_tails(table, level, shift, first, last, decoded(_flat(far), kind) * factor)
            at += 2 * step
