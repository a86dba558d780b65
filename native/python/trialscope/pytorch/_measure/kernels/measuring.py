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
    power_of_two,
    rank_of,
    words_at,
)
from trialscope.pytorch._measure.kernels.layout import (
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
from trialscope.pytorch._measure.kernels.units import mark_live_units

_LEAST_SAMPLE = tl.constexpr(1 << 14)  # and less than twice as many


@triton.jit
def _measure_floats(
    elements: tl.tensor,
    begin: tl.tensor,
    end: tl.tensor,
    gap: tl.tensor,
    is_tiled: tl.tensor,
    stride: tl.tensor,
    seed: tl.tensor,
    factor: tl.tensor,
    table: tl.tensor,
    record: tl.tensor,
    kind: tl.constexpr,
    width: tl.constexpr,
) -> None:
    binned, low, high = tl.full([], -1, tl.int32), tl.zeros([], tl.float32), tl.zeros([], tl.float32)
    lows, highs = tl.zeros([LANES], tl.float32), tl.zeros([LANES], tl.float32)
    if is_tiled & (factor == 1):
        binned, low, high, lows, highs = sum_quickly(elements, end, None, record, kind, width)
    elif is_tiled:
        binned, low, high, lows, highs = sum_quickly(elements, end, factor, record, kind, width)
    if binned < 0:
        binned, low, high, lows, highs = sum_carefully(elements, begin, end, gap, factor, record, kind, width)
    if binned > 0:
        low_rank, high_rank = rank_of(low), rank_of(high)
        shift = shift_between(low_rank, high_rank)
        level, sampled = level_for(table, low_rank, high_rank, shift), 0
        if stride > 1:
            # A lane with nothing finite has infinite extremes, and must reach no key.
            lane_lows = tl.where(lows < INFINITY, rank_of(lows), high_rank) >> shift
            lane_highs = tl.where(lows < INFINITY, rank_of(highs), low_rank) >> shift
            first, last = bulk_between(lane_lows, lane_highs, low_rank >> shift, high_rank >> shift)
            sampled = count_sample(
                table, level, shift, first, last, elements, end, stride, seed, factor, kind
            )
            if sampled > 0:
                has_tail = (lane_lows < first) | (lane_highs > last)
                count_tails(table, level, shift, first, last, has_tail, elements, end, factor, kind, width)
        if sampled == 0:  # it is small, or nearly all zeros
            count_singly(table, level, elements, begin, end, gap, factor, kind, width)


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
    elements = elements_at(address & -16, kind)
    bits: tl.constexpr = elements.dtype.element_ty.primitive_bitwidth
    itemsize: tl.constexpr = bits // 8
    width: tl.constexpr = 16 // itemsize
    tile: tl.constexpr = TILE_BYTES // itemsize
    skipped = (address & 15) // itemsize
    head = tl.minimum(-skipped & (width - 1), whole)
    body, before = (whole - head) // tile * tile, (share - 1) * size
    start = tl.where(share == 0, 0, skipped + head + before)
    begin, gap = tl.where(share == 0, skipped, 0).to(tl.int32), tl.where(share == 0, body, 0)
    end = tl.where(share == 0, skipped + whole - body, tl.minimum(body - before, size)).to(tl.int32)
    elements += start

    if end <= begin:
        tl.store(record + tl.arange(0, 16), 0, mask=tl.arange(0, 16) < RECORD)
    elif kind <= BFLOAT16:
        stride = tl.where(share == 0, 1, whole // _LEAST_SAMPLE).to(tl.int32)
        seed = start.to(tl.int32)
        _measure_floats(
            elements, begin, end, gap, share > 0, stride, seed, factor, table, record, kind, width
        )
    else:  # rules read these histograms as exact
        binned, low, high, _, _ = sum_carefully(elements, begin, end, gap, factor, record, kind, width)
        if binned > 0:
            low_rank, high_rank = rank_of(low), rank_of(high)
            level = level_for(table, low_rank, high_rank, shift_between(low_rank, high_rank))
            top = tl.maximum(high_rank, -1 - low_rank) >> MOST_SHIFT
            count_together(table, level, top, elements, begin, end, gap, factor, kind, width)

    if whole == 1:
        place = tl.arange(0, 8)
        element = tl.load(address.to(tl.pointer_type(tl.int8)) + place, mask=place < itemsize, other=0)
        tl.store((table + ELEMENT).to(tl.pointer_type(tl.int8)) + place, element)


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
                    mark_live_units(address, count, flags, unit_count, inner, slices, kind)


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
