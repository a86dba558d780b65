"""The kernel that measures one tensor or a group, and the one that packs what it found for the host."""

from typing import Any

import triton
import triton.language as tl

from trialscope.pytorch._measure.kernels.bins import (
    bulk_between,
    count_sample,
    count_singly,
    count_tails,
    count_together,
    level_for,
    shift_between,
)
from trialscope.pytorch._measure.kernels.elements import (
    INFINITY,
    doubles_at,
    elements_at,
    load_where,
    power_of_two,
    rank_of,
    words_at,
)
from trialscope.pytorch._measure.kernels.layout import (
    ADJACENT_UNITS,
    ANCHOR,
    BFLOAT16,
    BLOCK,
    ELEMENT,
    FIRST_SLOT,
    KIND_COUNT,
    LANES,
    MOST_SHARES,
    MOST_SHIFT,
    RECORD,
    RECORD_COUNT,
    RECORDS_ADDRESS,
    ROW,
    SLOT_BIT,
    SLOTS,
    TABLE,
    TILE_BYTES,
    WIDE_SLOTS,
)
from trialscope.pytorch._measure.kernels.sums import store_counts, store_sums, sum_carefully, sum_quickly

_LEAST_SAMPLE = tl.constexpr(1 << 14)  # and less than twice as many


@triton.jit
def _measure_share(
    address: tl.tensor,
    whole: tl.tensor,
    size: tl.tensor,
    share: tl.tensor,
    factor: tl.tensor,
    table: tl.tensor,
    record: tl.tensor,
    kind: tl.constexpr,
) -> None:
    """Shares are of aligned tiles, but for share 0, which has what is left over at both ends."""
    elements = elements_at(address, kind)
    bits: tl.constexpr = elements.dtype.element_ty.primitive_bitwidth
    itemsize: tl.constexpr = bits // 8
    tile: tl.constexpr = TILE_BYTES // itemsize
    head = tl.minimum((-address & 15) // itemsize, whole)
    body, before = (whole - head) // tile * tile, (share - 1) * size
    start = head + tl.where(share == 0, body, before)
    count = tl.where(share == 0, whole - body, tl.minimum(tl.maximum(body - before, 0), size)).to(tl.int32)
    left = tl.minimum(whole - start, count).to(tl.int32)
    elements += start

    if kind <= BFLOAT16:
        width: tl.constexpr = 16 // itemsize
        binned, lows, highs = (
            tl.full([], -1, tl.int32),
            tl.zeros([LANES], tl.float32),
            tl.zeros([LANES], tl.float32),
        )
        if (share > 0) & (count > 0):
            binned, lows, highs = sum_quickly(elements, count, factor, record, kind, width)
        if binned < 0:
            binned, lows, highs = sum_carefully(elements, count, left, whole, factor, record, kind, width)
    else:
        binned, lows, highs = sum_carefully(elements, count, left, whole, factor, record, kind, 2)

    if binned > 0:
        low, high = rank_of(tl.min(lows)), rank_of(tl.max(highs))
        shift = shift_between(low, high)
        level = level_for(table, low, high, shift)
        if kind <= BFLOAT16:
            stride, sampled = (whole // _LEAST_SAMPLE).to(tl.int32), 0
            if (share > 0) & (stride > 1):
                # A lane with nothing finite has infinite extremes, and must reach no key.
                lane_lows = tl.where(lows < INFINITY, rank_of(lows), high) >> shift
                lane_highs = tl.where(lows < INFINITY, rank_of(highs), low) >> shift
                first, last = bulk_between(lane_lows, lane_highs, low >> shift, high >> shift)
                seed = start.to(tl.int32)
                sampled = count_sample(
                    table, level, shift, first, last, elements, count, stride, seed, factor, kind
                )
                if sampled > 0:
                    has_tail = (lane_lows < first) | (lane_highs > last)
                    count_tails(
                        table, level, shift, first, last, has_tail, elements, count, factor, kind, width
                    )
            if sampled == 0:  # it is small, or nearly all zeros
                count_singly(table, level, elements, count, left, whole, factor, kind)
        else:  # rules read these histograms as exact
            top = tl.maximum(high, -1 - low) >> MOST_SHIFT
            count_together(table, level, top, elements, count, left, whole, factor, kind)

    if whole == 1:
        place = tl.arange(0, 8)
        element = tl.load(address.to(tl.pointer_type(tl.int8)) + place, mask=place < itemsize, other=0)
        tl.store((table + ELEMENT).to(tl.pointer_type(tl.int8)) + place, element)


@triton.jit
def _mark_live_units(
    elements: tl.tensor,
    flags: tl.tensor,
    unit_count: tl.tensor,
    inner: tl.tensor,
    each: tl.tensor,
    program: tl.tensor,
    slices: tl.tensor,
    kind: tl.constexpr,
    breadth: tl.constexpr,
) -> None:
    """Reads a slice of `each` of some units' elements, but only until each unit has shown that it lives."""
    depth: tl.constexpr = 2048 // breadth
    units = program // slices * breadth + tl.arange(0, breadth)
    length = (each + slices - 1) // slices
    at = program % slices * length
    end = tl.minimum(at + length, each)
    is_dead = units < unit_count
    while at < end:
        places = at + tl.arange(0, depth)
        if breadth > 1:
            offsets = places.to(tl.int64) * unit_count
        else:
            offsets = (places // inner).to(tl.int64) * unit_count * inner + places % inner
        addresses = (
            elements + offsets[:, None] + (units.to(tl.int64) * (inner if breadth == 1 else 1))[None, :]
        )
        values = load_where(addresses, (places < end)[:, None] & is_dead[None, :], kind)
        is_dead &= tl.min((values <= 0).to(tl.int32), 0) > 0
        at = tl.where(tl.max(is_dead.to(tl.int32)) > 0, at + depth, end)
    tl.store(flags + units, tl.full([breadth], 1, tl.int8), mask=(units < unit_count) & ~is_dead)


@triton.jit(do_not_specialize=range(13))
def measure_kernel(
    group: tl.int64,
    address: tl.int64,
    count: tl.int64,
    own_kind: tl.int64,
    share_size: tl.int64,
    divisor: tl.int64,
    tables: tl.int64,
    records: tl.int64,
    flags: tl.int64,
    unit_count: tl.int64,
    inner: tl.int64,
    slices: tl.int64,
    unit_programs: tl.int64,
    kinds: tl.constexpr,
) -> None:
    """Without a `group`, the next four are of one tensor, whose first programs may mark its live units.

    A group has a word for each program, which says where its tensor's entry is.
    """
    address, count, own_kind = address.to(tl.int64), count.to(tl.int64), own_kind.to(tl.int64)
    share_size, table = share_size.to(tl.int64), words_at(tables)
    program = tl.program_id(0).to(tl.int64) - unit_programs
    share, share_count = program, tl.num_programs(0).to(tl.int64) - unit_programs
    if group != 0:
        entry = words_at(group) + tl.load(words_at(group) + program)
        address, count, own_kind = tl.load(entry), tl.load(entry + 1), tl.load(entry + 2)
        share_size, share, share_count = tl.load(entry + 3), program - tl.load(entry + 4), tl.load(entry + 5)
        table += tl.load(entry + 6) * TABLE
    factor = tl.full([], 1, tl.float32)
    if divisor != 0:  # as GradScaler unscales
        factor = (1 / tl.load(elements_at(divisor, 0)).to(tl.float64)).to(tl.float32)
    if share == 0:
        tl.store(table + RECORDS_ADDRESS, records + program * (8 * RECORD))
        tl.store(table + RECORD_COUNT, share_count)

    for kind in tl.static_range(KIND_COUNT):
        if (kinds >> kind) & 1:  # noqa: SIM102, since only this one is decided when it is compiled
            if own_kind == kind:
                if program >= 0:
                    record = doubles_at(records) + program * RECORD
                    _measure_share(address, count, share_size, share, factor, table, record, kind)
                else:
                    elements, live = (
                        elements_at(address, kind),
                        flags.to(tl.int64).to(tl.pointer_type(tl.int8)),
                    )
                    each, own, parts = (
                        (count // unit_count).to(tl.int32),
                        tl.program_id(0),
                        slices.to(tl.int32),
                    )
                    if inner == 1:
                        _mark_live_units(
                            elements, live, unit_count, 1, each, own, parts, kind, ADJACENT_UNITS
                        )
                    else:
                        _mark_live_units(
                            elements, live, unit_count, inner.to(tl.int32), each, own, parts, kind, 1
                        )


@triton.jit
def _column(records: tl.tensor, column: tl.constexpr, exists: tl.tensor) -> Any:
    return tl.load(records + column, mask=exists, other=0)


@triton.jit
def _mean_within(total: tl.tensor, finite: tl.tensor, low: tl.tensor, high: tl.tensor) -> Any:
    """Rounding can put a mean just outside its values."""
    return tl.minimum(tl.maximum(total / tl.maximum(finite, 1), low), high)


@triton.jit
def _merge_records(table: tl.tensor, row: tl.tensor) -> None:
    exists = tl.arange(0, MOST_SHARES) < tl.load(table + RECORD_COUNT)
    records = doubles_at(tl.load(table + RECORDS_ADDRESS)) + tl.arange(0, MOST_SHARES) * RECORD
    finites = _column(records, 0, exists)
    finite, zeros, nan = (
        tl.sum(finites),
        tl.sum(_column(records, 1, exists)),
        tl.sum(_column(records, 2, exists)),
    )
    store_counts(
        row, finite, zeros, nan, tl.sum(_column(records, 3, exists)), tl.sum(_column(records, 4, exists))
    )

    exists = finites > 0
    lows, highs, exponents = (
        _column(records, 5, exists),
        _column(records, 6, exists),
        _column(records, 7, exists),
    )
    low = tl.where(finite > 0, tl.min(tl.where(exists, lows, INFINITY)), 0)
    high = tl.where(finite > 0, tl.max(tl.where(exists, highs, -INFINITY)), 0)
    exponent = tl.max(tl.where(exists, exponents, -1000))
    scale, factors = power_of_two(-exponent), tl.where(exists, power_of_two(exponents - exponent), 0)
    totals = _column(records, 8, exists) * factors
    total = tl.sum(totals)
    gaps = _mean_within(totals, finites, lows * scale, highs * scale)
    gaps -= _mean_within(total, finite, low * scale, high * scale)
    squares = _column(records, 10, exists) * factors * factors + finites * gaps * gaps
    store_sums(
        row, low, high, exponent, total, tl.sum(_column(records, 9, exists) * factors), tl.sum(squares)
    )


@triton.jit(do_not_specialize=range(4))
def pack_kernel(tables: tl.int64, parcel: tl.int64, room: tl.int64, spill: tl.int64) -> None:
    """The parcel has a count of filled slots, which starts as 0, a row for each table, and `room` for slots.

    Any more go to `spill`.
    """
    table = words_at(tables) + tl.program_id(0).to(tl.int64) * TABLE
    row = words_at(parcel) + 1 + tl.program_id(0) * ROW
    _merge_records(table, row.to(tl.pointer_type(tl.float64)))

    anchor, slots = tl.load(table + ANCHOR), table + FIRST_SLOT
    end = tl.where(anchor != 0, SLOTS, WIDE_SLOTS)
    counts, at = tl.zeros([BLOCK], tl.int32), 0
    while at < end:
        index = at + tl.arange(0, BLOCK)
        counts += (tl.load(slots + index, mask=index < end, other=0) != 0).to(tl.int32)
        at += BLOCK
    filled = tl.sum(counts).to(tl.int64)
    first = tl.atomic_add(words_at(parcel), filled, sem="relaxed")
    pool, taken, at = words_at(parcel) + 1 + tl.num_programs(0) * ROW, first, 0
    while at < end:
        index = at + tl.arange(0, BLOCK)
        found = tl.load(slots + index, mask=index < end, other=0)
        places = taken + tl.cumsum((found != 0).to(tl.int32), 0) - 1
        packed = found | (index.to(tl.int64) << SLOT_BIT)
        tl.store(pool + places, packed, mask=(found != 0) & (places < room))
        tl.store(words_at(spill) + (places - room), packed, mask=(found != 0) & (places >= room))
        taken += tl.sum((found != 0).to(tl.int32))
        at += BLOCK
    tl.store(row + RECORD, anchor)
    tl.store(row + RECORD + 1, tl.load(table + ELEMENT))
    tl.store(row + RECORD + 2, first)
    tl.store(row + RECORD + 3, filled)
