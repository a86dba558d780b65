"""A share's counts, extremes and sums.

Both ways of taking them write its record, and give its count of binned values, its extremes and each lane's.
A lane has every LANES-th vector of the share.
"""

from typing import Any

import triton
import triton.language as tl

from trialscope.pytorch._measure.kernels.elements import (
    INFINITY,
    decoded,
    load_ragged,
    load_vectors,
    power_of_two,
)
from trialscope.pytorch._measure.kernels.layout import BFLOAT16, FLOAT32, FLOAT64, LANES

_MOST_EXPONENT = tl.constexpr(1000)


@triton.jit
def store_counts(
    record: tl.tensor,
    finite: tl.tensor,
    zeros: tl.tensor,
    nan: tl.tensor,
    positive_inf: tl.tensor,
    negative_inf: tl.tensor,
) -> None:
    tl.store(record + 0, finite.to(tl.float64))
    tl.store(record + 1, zeros.to(tl.float64))
    tl.store(record + 2, nan.to(tl.float64))
    tl.store(record + 3, positive_inf.to(tl.float64))
    tl.store(record + 4, negative_inf.to(tl.float64))


@triton.jit
def store_sums(
    record: tl.tensor,
    low: tl.tensor,
    high: tl.tensor,
    exponent: tl.tensor,
    total: tl.tensor,
    absolute: tl.tensor,
    squares: tl.tensor,
) -> None:
    tl.store(record + 5, low.to(tl.float64))
    tl.store(record + 6, high.to(tl.float64))
    tl.store(record + 7, exponent.to(tl.float64))
    tl.store(record + 8, total)
    tl.store(record + 9, absolute)
    tl.store(record + 10, tl.where(low < high, tl.maximum(squares, 0), 0))


@triton.jit
def _sum_each(a: tl.tensor, b: tl.tensor, c: tl.tensor, d: tl.tensor) -> Any:
    """In the time of one sum, which is mostly spent waiting for the other threads."""
    first, second = tl.split(tl.sum(tl.join(tl.join(a, b), tl.join(c, d)), 0))
    a, b = tl.split(first)
    c, d = tl.split(second)
    return a, b, c, d


@triton.jit
def _extremes(lows: tl.tensor, highs: tl.tensor) -> Any:
    negated, high = tl.split(tl.max(tl.join(-lows, highs), 0))
    return -negated, high


@triton.jit
def _values_of(raw: tl.tensor, factor: tl.tensor, kind: tl.constexpr) -> Any:
    if kind == BFLOAT16:
        raw = tl.reshape(tl.join(raw << 16, raw & -(1 << 16)), [LANES, 8]).to(tl.float32, bitcast=True)
    return raw.to(tl.float32) if factor is None else raw.to(tl.float32) * factor


@triton.jit
def _load_tile(elements: tl.tensor, factor: tl.tensor, kind: tl.constexpr) -> Any:
    """bfloat16 is read in pairs, which take fewer instructions to decode."""
    if kind == BFLOAT16:
        elements = elements.to(tl.pointer_type(tl.int32))
    bits: tl.constexpr = elements.dtype.element_ty.primitive_bitwidth
    width: tl.constexpr = 128 // bits
    firsts = elements + tl.arange(0, LANES) * width
    return (
        _values_of(load_vectors(firsts, None, width), factor, kind),
        _values_of(load_vectors(firsts + LANES * width, None, width), factor, kind),
        _values_of(load_vectors(firsts + 2 * LANES * width, None, width), factor, kind),
        _values_of(load_vectors(firsts + 3 * LANES * width, None, width), factor, kind),
    )


@triton.jit
def _ones_where(a: tl.tensor, b: tl.tensor, c: tl.tensor, d: tl.tensor) -> Any:
    return (a.to(tl.float32) + b.to(tl.float32)) + (c.to(tl.float32) + d.to(tl.float32))


@triton.jit
def sum_quickly(
    elements: tl.tensor,
    count: tl.tensor,
    factor: tl.tensor,
    record: tl.tensor,
    kind: tl.constexpr,
    width: tl.constexpr,
) -> Any:
    """Of whole tiles, with a factor or None. The count is -1 if a value or a sum of 32 is not finite.

    Each lane sums its part of a tile in float32, about that part's mean and at its scale, so that neither a
    large mean nor a tiny magnitude loses digits. It then adds that to its own doubles.
    """
    pivot = (decoded(tl.load(elements), kind) * (1 if factor is None else factor)).to(tl.float64)
    lows, highs = tl.full([LANES], INFINITY, tl.float32), tl.full([LANES], -INFINITY, tl.float32)
    totals, absolutes = tl.zeros([LANES], tl.float64), tl.zeros([LANES], tl.float64)
    squares, zeros = tl.zeros([LANES], tl.float64), tl.zeros([LANES], tl.float32)
    at = 0
    while at < count:
        a, b, c, d = _load_tile(elements + at, factor, kind)
        least = tl.min(tl.minimum(tl.minimum(a, b), tl.minimum(c, d)), 1)
        most = tl.max(tl.maximum(tl.maximum(a, b), tl.maximum(c, d)), 1)
        lows, highs = tl.minimum(lows, least), tl.maximum(highs, most)
        zeros += tl.sum(_ones_where(a == 0, b == 0, c == 0, d == 0), 1)
        absolutes += tl.sum((tl.abs(a) + tl.abs(b)) + (tl.abs(c) + tl.abs(d)), 1).to(tl.float64)

        greatest = tl.maximum(tl.abs(least), tl.abs(most)).to(tl.int32, bitcast=True)
        unit_bits = tl.minimum(tl.maximum(greatest & 0x7F800000, 1 << 23), 253 << 23)
        scale = ((254 << 23) - unit_bits).to(tl.float32, bitcast=True)
        middle = tl.sum((a + b) + (c + d), 1) * scale * (0.25 / width)
        a, b = a * scale[:, None] - middle[:, None], b * scale[:, None] - middle[:, None]
        c, d = c * scale[:, None] - middle[:, None], d * scale[:, None] - middle[:, None]

        unit = unit_bits.to(tl.float32, bitcast=True).to(tl.float64)
        gap = middle.to(tl.float64) * unit - pivot
        total = gap * (4 * width)
        squares += tl.sum(a * a + b * b + c * c + d * d, 1).to(tl.float64) * unit * unit + gap * total
        if (kind == FLOAT32) | (factor is not None):  # 16-bit values that lie close together add up exactly
            rest = tl.sum((a + b) + (c + d), 1).to(tl.float64) * unit
            total += rest
            squares += 2 * gap * rest
        totals += total
        at += 4 * LANES * width

    low, high = _extremes(lows, highs)
    absolute, offset, square, zero_count = _sum_each(absolutes, totals, squares, zeros.to(tl.float64))
    none, finite = tl.zeros([], tl.int32), count.to(tl.float64)
    store_counts(record, finite, zero_count, none, none, none)
    store_sums(record, low, high, none, pivot * finite + offset, absolute, square - offset * offset / finite)
    return tl.where(absolute < INFINITY, count - zero_count.to(tl.int32), -1), low, high, lows, highs


@triton.jit
def _exponent_of(
    elements: tl.tensor, begin: tl.tensor, end: tl.tensor, gap: tl.tensor, factor: tl.tensor
) -> Any:
    """Of the greatest finite float64."""
    greatest, at = tl.zeros([LANES], tl.float64), 0
    while at < end:
        magnitudes = tl.abs(load_ragged(elements, at, begin, end, gap, FLOAT64, 2) * factor)
        greatest = tl.maximum(greatest, tl.max(tl.where(magnitudes < INFINITY, magnitudes, 0), 1))
        at += LANES * 2
    exponent = (tl.max(greatest).to(tl.int64, bitcast=True) >> 52) - 1023
    return tl.minimum(tl.maximum(exponent, -_MOST_EXPONENT), _MOST_EXPONENT)


@triton.jit
def sum_carefully(
    elements: tl.tensor,
    begin: tl.tensor,
    end: tl.tensor,
    gap: tl.tensor,
    factor: tl.tensor,
    record: tl.tensor,
    kind: tl.constexpr,
    width: tl.constexpr,
) -> Any:
    """Of any values that `load_ragged` reads. Each lane sums in float64, about one of its own values."""
    exponent = tl.zeros([], tl.int64)
    if kind == FLOAT64:  # whose squares could overflow or vanish
        exponent = _exponent_of(elements, begin, end, gap, factor)
    scale = power_of_two(-exponent)
    real: tl.constexpr = decoded(tl.zeros([], elements.dtype.element_ty), kind).dtype
    lows, highs = tl.full([LANES], INFINITY, real), tl.full([LANES], -INFINITY, real)
    finites, zeros = tl.zeros([LANES], tl.int32), tl.zeros([LANES], tl.int32)
    positive_infs, negative_infs = tl.zeros([LANES], tl.int32), tl.zeros([LANES], tl.int32)
    totals, absolutes = tl.zeros([LANES], tl.float64), tl.zeros([LANES], tl.float64)
    offsets, squares = tl.zeros([LANES], tl.float64), tl.zeros([LANES], tl.float64)
    pivots, at = tl.zeros([LANES], tl.float64), 0
    while at < end:
        values = load_ragged(elements, at, begin, end, gap, kind, width) * factor
        is_finite = tl.abs(values) < INFINITY
        lows = tl.minimum(lows, tl.min(tl.where(is_finite, values, INFINITY), 1))
        highs = tl.maximum(highs, tl.max(tl.where(is_finite, values, -INFINITY), 1))
        pivots = tl.where((finites == 0) & (lows < INFINITY), lows.to(tl.float64) * scale, pivots)
        finites += tl.sum(is_finite.to(tl.int32), 1)
        zeros += tl.sum((values == 0).to(tl.int32), 1)
        positive_infs += tl.sum((values == INFINITY).to(tl.int32), 1)
        negative_infs += tl.sum((values == -INFINITY).to(tl.int32), 1)
        scaled = tl.where(is_finite, values, 0).to(tl.float64) * scale
        deviations = tl.where(is_finite, scaled - pivots[:, None], 0)
        totals += tl.sum(scaled, 1)
        absolutes += tl.sum(tl.abs(scaled), 1)
        offsets += tl.sum(deviations, 1)
        squares += tl.sum(deviations * deviations, 1)
        at += LANES * width

    finite, zero_count, positive_inf, negative_inf = _sum_each(finites, zeros, positive_infs, negative_infs)
    nan = end - begin - finite - positive_inf - negative_inf
    store_counts(record, finite, zero_count, nan, positive_inf, negative_inf)
    low, high = _extremes(lows, highs)
    low, high = tl.where(finite > 0, low, 0), tl.where(finite > 0, high, 0)
    gaps = pivots - (low.to(tl.float64) * scale + high.to(tl.float64) * scale) * 0.5
    moved = offsets + gaps * finites.to(tl.float64)
    total, absolute, offset, square = _sum_each(totals, absolutes, moved, squares + gaps * (offsets + moved))
    about_mean = square - offset * offset / tl.maximum(finite, 1).to(tl.float64)
    store_sums(record, low, high, exponent, total, absolute, about_mean)
    return finite - zero_count, low, high, lows, highs
