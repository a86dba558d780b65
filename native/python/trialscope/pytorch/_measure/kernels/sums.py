"""A share's counts, extremes and sums.

Both ways of taking them write its record, and give its count of binned values and each lane's extremes. A
lane has every LANES-th vector of the share.
"""

from typing import Any

import triton
import triton.language as tl

from trialscope.pytorch._measure.kernels.elements import INFINITY, decoded, load_where, power_of_two
from trialscope.pytorch._measure.kernels.layout import FLOAT64, LANES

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
def _vector(elements: tl.tensor, offsets: tl.tensor, factor: tl.tensor, kind: tl.constexpr) -> Any:
    return decoded(tl.load(tl.multiple_of(elements + offsets, [16, 16])), kind) * factor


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
    """Of whole tiles. The count is -1 if a value is not finite, or a sum of 32 overflows.

    Each lane sums its part of a tile in float32, about that part's mean and at its scale, so that neither a
    large mean nor a tiny magnitude loses digits. It then adds that to its own doubles.
    """
    offsets = tl.arange(0, LANES)[:, None] * width + tl.arange(0, width)[None, :]
    pivot = (decoded(tl.load(elements), kind) * factor).to(tl.float64)
    lows, highs = tl.full([LANES], INFINITY, tl.float32), tl.full([LANES], -INFINITY, tl.float32)
    totals, absolutes = tl.zeros([LANES], tl.float64), tl.zeros([LANES], tl.float64)
    squares, zeros = tl.zeros([LANES], tl.float64), tl.zeros([LANES], tl.float32)
    at = 0
    while at < count:
        a = _vector(elements + at, offsets, factor, kind)
        b = _vector(elements + at, offsets + LANES * width, factor, kind)
        c = _vector(elements + at, offsets + 2 * LANES * width, factor, kind)
        d = _vector(elements + at, offsets + 3 * LANES * width, factor, kind)
        low = tl.min(tl.minimum(tl.minimum(a, b), tl.minimum(c, d)), 1)
        high = tl.max(tl.maximum(tl.maximum(a, b), tl.maximum(c, d)), 1)
        lows, highs = tl.minimum(lows, low), tl.maximum(highs, high)
        zeros += tl.sum(_ones_where(a == 0, b == 0, c == 0, d == 0), 1)
        absolutes += tl.sum((tl.abs(a) + tl.abs(b)) + (tl.abs(c) + tl.abs(d)), 1).to(tl.float64)

        greatest = tl.maximum(tl.abs(low), tl.abs(high)).to(tl.int32, bitcast=True)
        unit_bits = tl.minimum(tl.maximum(greatest & 0x7F800000, 1 << 23), 253 << 23)
        scale = ((254 << 23) - unit_bits).to(tl.float32, bitcast=True)
        middle = tl.sum((a + b) + (c + d), 1) * scale * (0.25 / width)
        a, b = a * scale[:, None] - middle[:, None], b * scale[:, None] - middle[:, None]
        c, d = c * scale[:, None] - middle[:, None], d * scale[:, None] - middle[:, None]

        unit = unit_bits.to(tl.float32, bitcast=True).to(tl.float64)
        gap = middle.to(tl.float64) * unit - pivot
        rest = tl.sum((a + b) + (c + d), 1).to(tl.float64) * unit
        total = rest + gap * (4 * width)
        totals += total
        squares += tl.sum(a * a + b * b + c * c + d * d, 1).to(tl.float64) * unit * unit + gap * (
            rest + total
        )
        at += 4 * LANES * width

    absolute, offset, finite = tl.sum(absolutes), tl.sum(totals), count.to(tl.float64)
    none, zero_count = tl.zeros([], tl.int32), tl.sum(zeros.to(tl.int32))
    deviations = tl.sum(squares) - offset * offset / finite
    store_counts(record, finite, zero_count, none, none, none)
    store_sums(record, tl.min(lows), tl.max(highs), none, pivot * finite + offset, absolute, deviations)
    return tl.where(absolute < INFINITY, count - zero_count, -1), lows, highs


@triton.jit
def load_around(
    elements: tl.tensor,
    offsets: tl.tensor,
    count: tl.tensor,
    left: tl.tensor,
    whole: tl.tensor,
    factor: tl.tensor,
    kind: tl.constexpr,
) -> Any:
    """Past the `left` elements that the tensor has from here on, it goes on from the tensor's start."""
    return load_where(elements + offsets - tl.where(offsets < left, 0, whole), offsets < count, kind) * factor


@triton.jit
def sum_carefully(
    elements: tl.tensor,
    count: tl.tensor,
    left: tl.tensor,
    whole: tl.tensor,
    factor: tl.tensor,
    record: tl.tensor,
    kind: tl.constexpr,
    width: tl.constexpr,
) -> Any:
    """Of any values at any address, in float64 and two passes."""
    offsets = tl.arange(0, LANES)[None, :] * width + tl.arange(0, width)[:, None]
    real: tl.constexpr = decoded(tl.zeros([], elements.dtype.element_ty), kind).dtype
    lows, highs = tl.full([LANES], INFINITY, real), tl.full([LANES], -INFINITY, real)
    nonzeros, nans = tl.zeros([LANES], tl.int32), tl.zeros([LANES], tl.int32)
    positive_infs, negative_infs = tl.zeros([LANES], tl.int32), tl.zeros([LANES], tl.int32)
    at = 0
    while at < count:
        values = load_around(elements, at + offsets, count, left, whole, factor, kind)
        is_finite = (tl.abs(values) < INFINITY) & (at + offsets < count)
        lows = tl.minimum(lows, tl.min(tl.where(is_finite, values, INFINITY), 0))
        highs = tl.maximum(highs, tl.max(tl.where(is_finite, values, -INFINITY), 0))
        nonzeros += tl.sum((is_finite & (values != 0)).to(tl.int32), 0)
        nans += tl.sum(((values != values) & (at + offsets < count)).to(tl.int32), 0)
        positive_infs += tl.sum((values == INFINITY).to(tl.int32), 0)
        negative_infs += tl.sum((values == -INFINITY).to(tl.int32), 0)
        at += LANES * width
    nan, positive_inf, negative_inf = tl.sum(nans), tl.sum(positive_infs), tl.sum(negative_infs)
    finite, binned = count - nan - positive_inf - negative_inf, tl.sum(nonzeros)
    store_counts(record, finite, finite - binned, nan, positive_inf, negative_inf)

    low = tl.where(finite > 0, tl.min(lows), 0).to(tl.float64)
    high = tl.where(finite > 0, tl.max(highs), 0).to(tl.float64)
    exponent = tl.zeros([], tl.int64)
    if kind == FLOAT64:  # whose squares could overflow or vanish
        exponent = (tl.maximum(tl.abs(low), tl.abs(high)).to(tl.int64, bitcast=True) >> 52) - 1023
        exponent = tl.minimum(tl.maximum(exponent, -_MOST_EXPONENT), _MOST_EXPONENT)
    scale = power_of_two(-exponent)
    pivot = (low * scale + high * scale) * 0.5
    totals, absolutes = tl.zeros([LANES], tl.float64), tl.zeros([LANES], tl.float64)
    offset_sums, squares = tl.zeros([LANES], tl.float64), tl.zeros([LANES], tl.float64)
    at = 0
    while at < count:
        values = load_around(elements, at + offsets, count, left, whole, factor, kind)
        is_finite = (tl.abs(values) < INFINITY) & (at + offsets < count)
        scaled = tl.where(is_finite, values, 0).to(tl.float64) * scale
        deviations = tl.where(is_finite, scaled - pivot, 0)
        totals += tl.sum(scaled, 0)
        absolutes += tl.sum(tl.abs(scaled), 0)
        offset_sums += tl.sum(deviations, 0)
        squares += tl.sum(deviations * deviations, 0)
        at += LANES * width
    offset = tl.sum(offset_sums)
    about_mean = tl.sum(squares) - offset * offset / tl.maximum(finite, 1).to(tl.float64)
    store_sums(record, low, high, exponent, tl.sum(totals), tl.sum(absolutes), about_mean)
    return binned, lows, highs
