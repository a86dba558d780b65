"""The same row as _figures.py makes, in one launch of one kernel.

Each program measures a share of the tensor. The histogram's shift depends on the whole range, which only the
last program to finish knows. But a share whose own range needs the greatest shift can count straight into
the row, and any other fits in 64 bins, which the last program merges.
"""

from typing import Any

import torch
import triton
import triton.language as tl

from trialscope import _device_figures

DTYPES = (torch.float32, torch.float16, torch.bfloat16)

_BLOCK = tl.constexpr(2048)
_MOST_PROGRAMS = tl.constexpr(256)
_ROW_WIDTH = tl.constexpr(_device_figures.ROW_WIDTH)
_COUNTS_START = tl.constexpr(2 * _device_figures.FIGURE_COUNT)
_TICKET = tl.constexpr(2 * _device_figures.FIGURE_COUNT - 2)  # in the spare figure
_SLOT_MASK = tl.constexpr(_device_figures.SLOT_COUNT - 1)
_MOST_SHIFT = tl.constexpr(_device_figures.MOST_SHIFT)
_NARROW_BINS = tl.constexpr(_device_figures.NARROW_BINS)
_SHARE_FIGURES = tl.constexpr(16)  # and then a share's narrow bins
_SHARE_WIDTH = tl.constexpr(16 + _device_figures.NARROW_BINS)

# tl.histogram costs more with each bin, so a wide share counts the 127 greatest magnitudes of each sign that
# way, which is 31 octaves, and the few values below them one by one. The last bin takes what is not counted.
_DEPTH = tl.constexpr(127)
_LOCAL_BINS = tl.constexpr(256)

_MAGNITUDE = tl.constexpr(0x7FFFFFFF)
_INFINITY = tl.constexpr(0x7F800000)


@triton.jit
def _load(elements: tl.tensor, start: tl.tensor, count: tl.tensor) -> Any:
    """Gives the values, their magnitudes' bits, their signed ranks, and which of them are finite."""
    offsets = start + tl.arange(0, _BLOCK)
    values = tl.load(elements + offsets, mask=offsets < count, other=0).to(tl.float32)
    bits = values.to(tl.int32, bitcast=True)
    magnitude = bits & _MAGNITUDE
    rank = tl.where((bits < 0) & (magnitude != 0), -1 - magnitude, magnitude)
    return values, magnitude, rank, (offsets < count) & (magnitude < _INFINITY)


@triton.jit
def _shift_between(low: tl.tensor, high: tl.tensor) -> Any:
    shifts = tl.arange(0, 32).to(tl.int64)
    spans = (high.to(tl.int64) >> shifts) - (low.to(tl.int64) >> shifts)
    return tl.sum(((spans >= _NARROW_BINS) & (shifts < _MOST_SHIFT)).to(tl.int32))


@triton.jit
def _value_of(rank: tl.tensor) -> Any:
    magnitude = tl.where(rank < 0, -1 - rank, rank).to(tl.float32, bitcast=True).to(tl.float64)
    return tl.where(rank < 0, -magnitude, magnitude)


@triton.jit
def _mean_within(total: tl.tensor, finite: tl.tensor, low: tl.tensor, high: tl.tensor) -> Any:
    """Rounding can put a mean just outside its values, which would give a constant tensor a spread."""
    mean = tl.minimum(tl.maximum(total / tl.maximum(finite, 1), _value_of(low)), _value_of(high))
    return tl.where(finite > 0, mean, 0)


@triton.jit
def _measure_share(
    elements: tl.tensor,
    count: tl.tensor,
    start: tl.tensor,
    end: tl.tensor,
    share: tl.tensor,
    counts: tl.tensor,
) -> None:
    finite, zeros = tl.zeros([], tl.int64), tl.zeros([], tl.int64)
    positive_inf, negative_inf = tl.zeros([], tl.int64), tl.zeros([], tl.int64)
    low, high = tl.full([], _INFINITY, tl.int32), tl.full([], -1 - _INFINITY, tl.int32)
    total, absolute_total = tl.zeros([], tl.float64), tl.zeros([], tl.float64)
    at = start
    while at < end:
        values, magnitude, rank, is_finite = _load(elements, at, count)
        finite += tl.sum(is_finite.to(tl.int32))
        zeros += tl.sum((is_finite & (magnitude == 0)).to(tl.int32))
        positive_inf += tl.sum((rank == _INFINITY).to(tl.int32))
        negative_inf += tl.sum((rank == -1 - _INFINITY).to(tl.int32))
        low = tl.minimum(low, tl.min(tl.where(is_finite, rank, _INFINITY)))
        high = tl.maximum(high, tl.max(tl.where(is_finite, rank, -1 - _INFINITY)))
        wide = tl.where(is_finite, values, 0).to(tl.float64)
        total += tl.sum(wide)
        absolute_total += tl.sum(tl.abs(wide))
        at += _BLOCK

    shift = _shift_between(low, high)
    is_wide = shift == _MOST_SHIFT
    top = tl.maximum(high, -1 - low) >> _MOST_SHIFT
    mean = _mean_within(total, finite.to(tl.float64), low, high)
    squares = tl.zeros([], tl.float64)
    local = tl.zeros([_LOCAL_BINS], tl.int32)
    at = start
    while at < end:
        values, magnitude, rank, is_finite = _load(elements, at, count)
        deviation = tl.where(is_finite, values.to(tl.float64) - mean, 0)
        squares += tl.sum(deviation * deviation)
        is_binned = is_finite & (magnitude != 0)
        depth = top - (magnitude >> _MOST_SHIFT)
        is_deep = is_binned & (tl.where(is_wide, depth, 0) >= _DEPTH)
        bins = tl.where(is_wide, depth + tl.where(rank < 0, _DEPTH, 0), (rank >> shift) - (low >> shift))
        local += tl.histogram(tl.where(is_binned & ~is_deep, bins, _LOCAL_BINS - 1), _LOCAL_BINS)
        tl.atomic_add(counts + ((rank >> _MOST_SHIFT) & _SLOT_MASK), 1, mask=is_deep, sem="relaxed")
        at += _BLOCK

    index = tl.arange(0, _LOCAL_BINS)
    keys = tl.where(index < _DEPTH, top - index, -1 - (top - (index - _DEPTH)))
    is_counted = (index < 2 * _DEPTH) & (tl.where(is_wide, local, 0) > 0)
    tl.atomic_add(counts + (keys & _SLOT_MASK), local, mask=is_counted, sem="relaxed")
    tl.store(
        share + _SHARE_FIGURES + index, tl.where(is_wide, 0, local).to(tl.float64), mask=index < _NARROW_BINS
    )
    tl.store(share + 0, finite.to(tl.float64))
    tl.store(share + 1, zeros.to(tl.float64))
    tl.store(share + 2, positive_inf.to(tl.float64))
    tl.store(share + 3, negative_inf.to(tl.float64))
    tl.store(share + 4, low.to(tl.float64))
    tl.store(share + 5, high.to(tl.float64))
    tl.store(share + 6, total)
    tl.store(share + 7, absolute_total)
    tl.store(share + 8, squares)
    tl.store(share + 9, shift.to(tl.float64))


@triton.jit
def _merge_shares(shares: tl.tensor, count: tl.tensor, figures: tl.tensor, counts: tl.tensor) -> None:
    """The loads are volatile because other programs wrote what they read."""
    program = tl.arange(0, _MOST_PROGRAMS)
    exists = program < tl.num_programs(0)
    share = shares + program * _SHARE_WIDTH
    finites = tl.load(share + 0, mask=exists, other=0, volatile=True)
    positive_inf = tl.sum(tl.load(share + 2, mask=exists, other=0, volatile=True))
    negative_inf = tl.sum(tl.load(share + 3, mask=exists, other=0, volatile=True))
    lows = tl.where(exists, tl.load(share + 4, mask=exists, other=0, volatile=True).to(tl.int32), _INFINITY)
    highs = tl.where(
        exists, tl.load(share + 5, mask=exists, other=0, volatile=True).to(tl.int32), -1 - _INFINITY
    )
    totals = tl.load(share + 6, mask=exists, other=0, volatile=True)
    finite, total, low, high = tl.sum(finites), tl.sum(totals), tl.min(lows), tl.max(highs)
    gaps = _mean_within(totals, finites, lows, highs) - _mean_within(total, finite, low, high)
    squares = tl.load(share + 8, mask=exists, other=0, volatile=True) + finites * gaps * gaps

    tl.store(figures + 0, finite)
    tl.store(figures + 1, tl.sum(tl.load(share + 1, mask=exists, other=0, volatile=True)))
    tl.store(figures + 2, count.to(tl.float64) - finite - positive_inf - negative_inf)
    tl.store(figures + 3, positive_inf)
    tl.store(figures + 4, negative_inf)
    tl.store(figures + 5, _value_of(low))
    tl.store(figures + 6, _value_of(high))
    tl.store(figures + 8, total)
    tl.store(figures + 9, tl.sum(tl.load(share + 7, mask=exists, other=0, volatile=True)))
    tl.store(figures + 10, tl.sum(squares))

    shifts = tl.load(share + 9, mask=exists, other=0, volatile=True).to(tl.int32)
    is_narrow = exists & (shifts < _MOST_SHIFT)
    further = _shift_between(low, high) - shifts
    for index in range(_NARROW_BINS):
        found = tl.load(share + _SHARE_FIGURES + index, mask=is_narrow, other=0, volatile=True).to(tl.int32)
        slots = (((lows >> shifts) + index) >> further) & _SLOT_MASK
        tl.atomic_add(counts + slots, found, mask=found > 0, sem="relaxed")


@triton.jit(do_not_specialize=["count", "share_size", "row"])
def measure_kernel(
    elements: tl.tensor,
    count: tl.tensor,
    share_size: tl.tensor,
    shares: tl.tensor,
    rows: tl.tensor,
    row: tl.tensor,
) -> None:
    words = rows + row * _ROW_WIDTH
    start = tl.program_id(0).to(tl.int64) * share_size
    share = shares + tl.program_id(0) * _SHARE_WIDTH
    _measure_share(
        elements, count, start, tl.minimum(start + share_size, count), share, words + _COUNTS_START
    )
    tl.debug_barrier()  # all of this program's threads have stored before one of them takes its ticket
    if tl.atomic_add(words + _TICKET, 1, sem="acq_rel") == tl.num_programs(0) - 1:
        _merge_shares(shares, count, words.to(tl.pointer_type(tl.float64)), words + _COUNTS_START)


def fill_row(tensor: torch.Tensor, rows: torch.Tensor, row: int) -> None:
    """`tensor` is contiguous, of one of DTYPES, and on the current device. The row starts as zeros."""
    count = tensor.numel()
    share_size = -(-count // (_MOST_PROGRAMS.value * _BLOCK.value)) * _BLOCK.value
    programs = -(-count // share_size)
    shares = torch.empty((programs, _SHARE_WIDTH.value), dtype=torch.float64, device=tensor.device)
    measure_kernel[(programs,)](tensor, count, share_size, shares, rows, row, enable_fp_fusion=False)
