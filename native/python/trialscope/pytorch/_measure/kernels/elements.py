"""Reads elements of any kind, and ranks them as docs/reference/histograms.md does."""

from typing import Any

import triton
import triton.language as tl

from trialscope.pytorch._measure.kernels.layout import (
    BFLOAT16,
    E4M3,
    E5M2,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT16,
    UINT32,
    UINT64,
)

INFINITY = tl.constexpr(float("inf"))


@triton.jit
def words_at(address: tl.tensor) -> Any:
    return address.to(tl.int64).to(tl.pointer_type(tl.int64))


@triton.jit
def doubles_at(address: tl.tensor) -> Any:
    return address.to(tl.int64).to(tl.pointer_type(tl.float64))


@triton.jit
def elements_at(address: tl.tensor, kind: tl.constexpr) -> Any:
    """bfloat16 and float8 are read as bits, since older GPUs cannot convert them."""
    address = address.to(tl.int64)
    if kind == FLOAT32:
        elements = address.to(tl.pointer_type(tl.float32))
    elif kind == FLOAT16:
        elements = address.to(tl.pointer_type(tl.float16))
    elif kind == FLOAT64:
        elements = address.to(tl.pointer_type(tl.float64))
    elif kind == INT8:
        elements = address.to(tl.pointer_type(tl.int8))
    elif kind == INT16:
        elements = address.to(tl.pointer_type(tl.int16))
    elif kind == INT32:
        elements = address.to(tl.pointer_type(tl.int32))
    elif kind == INT64:
        elements = address.to(tl.pointer_type(tl.int64))
    elif (kind == BFLOAT16) | (kind == UINT16):
        elements = address.to(tl.pointer_type(tl.uint16))
    elif kind == UINT32:
        elements = address.to(tl.pointer_type(tl.uint32))
    elif kind == UINT64:
        elements = address.to(tl.pointer_type(tl.uint64))
    else:
        elements = address.to(tl.pointer_type(tl.uint8))
    return elements


@triton.jit
def decoded(raw: tl.tensor, kind: tl.constexpr) -> Any:
    """As float32 if that holds every value of the kind, and otherwise as float64."""
    if kind == BFLOAT16:
        values = (raw.to(tl.int32) << 16).to(tl.float32, bitcast=True)
    elif kind == E5M2:
        values = (raw.to(tl.int32) << 8).to(tl.int16).to(tl.float16, bitcast=True).to(tl.float32)
    elif kind == E4M3:
        bits = raw.to(tl.int32)
        half = tl.where((bits & 0x7F) == 0x7F, 0x7E00, ((bits & 0x7F) << 7) | ((bits & 0x80) << 8))
        values = half.to(tl.int16).to(tl.float16, bitcast=True).to(tl.float32) * 256
    elif (kind == FLOAT64) | (kind == INT32) | (kind == INT64) | (kind == UINT32) | (kind == UINT64):
        values = raw.to(tl.float64)
    else:
        values = raw.to(tl.float32)
    return values


@triton.jit
def load_where(elements: tl.tensor, is_there: tl.tensor, kind: tl.constexpr) -> Any:
    return decoded(tl.load(elements, mask=is_there, other=0), kind)


@triton.jit
def is_binned(values: tl.tensor) -> Any:
    return (tl.abs(values) < INFINITY) & (values != 0)


@triton.jit
def rank_of(values: tl.tensor) -> Any:
    """Less 2**31, so that it is signed."""
    magnitude = tl.abs(values)
    nearest = magnitude.to(tl.float32)
    bits = nearest.to(tl.int32, bitcast=True)
    if values.dtype == tl.float64:
        bits = tl.maximum(
            bits - (nearest.to(tl.float64) > magnitude).to(tl.int32), (values != 0).to(tl.int32)
        )
    return tl.where(values < 0, -1 - bits, bits)


@triton.jit
def power_of_two(exponent: tl.tensor) -> Any:
    """As a float64, which is 0 below the normal numbers."""
    return (tl.maximum(exponent.to(tl.int64) + 1023, 0) << 52).to(tl.float64, bitcast=True)
