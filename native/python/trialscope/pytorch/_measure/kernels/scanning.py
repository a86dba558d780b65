"""The kernel that copies tensors, compares them with their copies, or tests that they are finite."""

from typing import Any

import triton
import triton.language as tl

from trialscope.pytorch._measure import samples
from trialscope.pytorch._measure.kernels.elements import (
    INFINITY,
    decoded,
    doubles_at,
    elements_at,
    load_where,
    words_at,
)
from trialscope.pytorch._measure.kernels.layout import COMPARE, COPY, KIND_COUNT, SCANNED

_RUN = tl.constexpr(samples.RUN)
_BLOCK = tl.constexpr(2048)


@triton.jit
def _faults(values: tl.tensor) -> Any:
    """1 for an infinity, and 2 for NaN."""
    return tl.where(tl.abs(values) < INFINITY, 0, tl.where(values == values, 1, 2))


@triton.jit
def _note_faults(found: tl.tensor, faults: tl.tensor) -> None:
    worst = tl.max(faults).to(tl.int64)
    tl.atomic_max(found.to(tl.pointer_type(tl.int64)) + 2, worst, mask=worst > 0, sem="relaxed")


@triton.jit
def _test(
    elements: tl.tensor, count: tl.tensor, is_aligned: tl.tensor, found: tl.tensor, kind: tl.constexpr
) -> None:
    index, faults = tl.arange(0, 2 * _BLOCK), tl.zeros([2 * _BLOCK], tl.int32)
    at = 0
    while is_aligned & (at + 2 * _BLOCK <= count):
        raw = tl.load(tl.multiple_of(elements + at + index, 16))
        faults = tl.maximum(faults, _faults(decoded(raw, kind)))
        at += 2 * _BLOCK
    _note_faults(found, faults)
    rest = tl.zeros([_BLOCK], tl.int32)
    while at < count:
        places = at + tl.arange(0, _BLOCK)
        rest = tl.maximum(rest, _faults(load_where(elements + places, places < count, kind)))
        at += _BLOCK
    _note_faults(found, rest)


@triton.jit
def _sampled(elements: tl.tensor, places: tl.tensor, stride: tl.tensor) -> Any:
    return elements + (places // _RUN * _RUN).to(tl.int64) * stride + places % _RUN


@triton.jit
def _copy(
    elements: tl.tensor, copy: tl.tensor, count: tl.tensor, stride: tl.tensor, is_aligned: tl.tensor
) -> None:
    at = 0
    while is_aligned & (stride == 1) & (at + 2 * _BLOCK <= count):
        index = tl.arange(0, 2 * _BLOCK)
        tl.store(tl.multiple_of(copy + at + index, 16), tl.load(tl.multiple_of(elements + at + index, 16)))
        at += 2 * _BLOCK
    while at < count:
        places = at + tl.arange(0, _BLOCK)
        tl.store(
            copy + places, tl.load(_sampled(elements, places, stride), mask=places < count), places < count
        )
        at += _BLOCK


@triton.jit
def _compare(
    elements: tl.tensor,
    copy: tl.tensor,
    count: tl.tensor,
    stride: tl.tensor,
    found: tl.tensor,
    kind: tl.constexpr,
) -> None:
    sizes, distances = tl.zeros([_BLOCK], tl.float64), tl.zeros([_BLOCK], tl.float64)
    faults = tl.zeros([_BLOCK], tl.int32)
    at = 0
    while at < count:
        places = at + tl.arange(0, _BLOCK)
        new = load_where(_sampled(elements, places, stride), places < count, kind)
        old = load_where(copy + places, places < count, kind).to(tl.float64)
        change = new.to(tl.float64) - old
        sizes += old * old
        distances += change * change
        faults = tl.maximum(faults, _faults(new))
        at += _BLOCK
    tl.atomic_add(found, tl.sum(sizes), sem="relaxed")
    tl.atomic_add(found + 1, tl.sum(distances), sem="relaxed")
    _note_faults(found, faults)


@triton.jit(do_not_specialize=range(2))
def scan_kernel(group: tl.int64, findings: tl.int64, kinds: tl.constexpr) -> None:
    """A finding starts as zeros. It has the squares of the copy and of the change, and the worst fault."""
    entry = words_at(group) + tl.load(words_at(group) + tl.program_id(0))
    address, own_kind, task, stride = (
        tl.load(entry),
        tl.load(entry + 2),
        tl.load(entry + 3),
        tl.load(entry + 5),
    )
    start = (tl.program_id(0) - tl.load(entry + 4)) * SCANNED
    count = tl.minimum(tl.load(entry + 1) - start, SCANNED).to(tl.int32)
    copy_address = tl.load(entry + 7)
    is_aligned = ((address | copy_address) & 15) == 0
    found = doubles_at(findings) + 3 * tl.load(entry + 6)
    for kind in tl.static_range(KIND_COUNT):
        if (kinds >> kind) & 1:  # noqa: SIM102, since only this one is decided when it is compiled
            if own_kind == kind:
                elements = elements_at(address, kind) + start * stride
                copy = elements_at(copy_address, kind) + start
                if task == COPY:
                    _copy(elements, copy, count, stride, is_aligned)
                elif task == COMPARE:
                    _compare(elements, copy, count, stride, found, kind)
                else:
                    _test(elements, count, is_aligned, found, kind)
