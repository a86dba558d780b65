"""Tensors' figures as bytes, so that one array leaves the device. XLA computes them, for any framework."""

import functools
import math
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from trialscope import _native
from trialscope._arrays import Array, to_native
from trialscope._device_figures import FIGURE_COUNT, MOST_SHIFT, NARROW_BINS, ROW_WIDTH, SLOT_COUNT

_COUNTED, _MEASURED = 5, 6  # of the figures, in order
_FIGURES = struct.Struct(f"{_COUNTED + _MEASURED}d{8 * (FIGURE_COUNT - _COUNTED - _MEASURED)}x")
_LEAST_SAMPLED, _RUN = 2**18, 32  # of a tensor's elements; and the sample has one of each run
_CROWDED = 256  # of the sample in one bin


class Layout(NamedTuple):
    """What the host must know to read one tensor's bytes."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    is_row: bool = False  # the core has filled it, whereas XLA's own figures have no float64

    @property
    def is_reduced(self) -> bool:
        """A tensor that is smaller than its figures comes itself."""
        return math.prod(self.shape) > ROW_WIDTH

    @property
    def float_type(self) -> np.dtype[Any]:
        """In which XLA computes its figures."""
        is_wide = self.dtype.itemsize == (16 if self.dtype.kind == "c" else 8)
        return np.dtype(np.float64 if is_wide else np.float32)

    @property
    def size_bytes(self) -> int:
        if not self.is_reduced:
            return math.prod(self.shape) * self.dtype.itemsize
        if self.is_row:
            return 4 * ROW_WIDTH
        return 4 * (_COUNTED + SLOT_COUNT) + _MEASURED * self.float_type.itemsize

    def elements(self, content: bytes) -> Array | None:
        return None if self.is_reduced else np.frombuffer(content, self.dtype).reshape(self.shape)

    def measurement(self, content: bytes) -> _native.Measurement:
        if (elements := self.elements(content)) is not None:
            return _native.measure(to_native(elements))
        return _native.from_device(
            _name_of(self.dtype), self.shape, content if self.is_row else self._row(content)
        )

    def _row(self, content: bytes) -> bytes:
        start, end = 4 * _COUNTED, 4 * (_COUNTED + SLOT_COUNT)
        view = memoryview(content)
        known = *view[:start].cast("i"), *view[end:].cast("d" if self.float_type.itemsize == 8 else "f")
        return _FIGURES.pack(*known) + view[start:end]


@functools.cache  # numpy works it out in Python, each time
def _name_of(dtype: np.dtype[Any]) -> str:
    return dtype.name


def unpack(layouts: Iterable[Layout], packed: Array) -> Iterator[bytes]:
    """Each tensor's bytes."""
    end = 0
    for layout in layouts:
        start, end = end, end + layout.size_bytes
        yield packed[start:end].tobytes()


def measurements_in(layouts: Sequence[Layout], packed: Array) -> list[_native.Measurement]:
    return [*map(Layout.measurement, layouts, unpack(layouts, packed))]


class Operations(NamedTuple):
    """A framework's."""

    numpy: Any  # a module with numpy's functions
    cast: Callable[[Any, str], Any]
    bitcast: Callable[[Any, str], Any]
    take: Callable[[Any, Any], Any]  # a tensor's elements at these flat indices
    tally: Callable[[Any], Any]  # how often each slot is among these. SLOT_COUNT stands for none

    def bytes_of(self, tensor: Any) -> Any:
        return self.numpy.ravel(self.bitcast(tensor, "uint8"))


def _signed_rank(ops: Operations, values: Any, float_type: str) -> Any:
    """The rank of docs/reference/histograms.md, less 2**31."""
    xp = ops.numpy
    magnitude = xp.minimum(xp.abs(values), float(np.finfo(np.float32).max))
    bits = ops.bitcast(ops.cast(magnitude, "float32"), "int32")
    if float_type == "float64":
        # Towards zero. It goes by way of the bits, since XLA drops a pair of casts on a GPU.
        nearest = ops.bitcast(xp.minimum(bits, 2**31 - 2), "float32")
        bits -= ops.cast(ops.cast(nearest, float_type) > magnitude, "int32")
    bits = xp.maximum(bits, ops.cast(values != 0, "int32"))
    return xp.where(values < 0, -1 - bits, bits)


def _slots_of(ops: Operations, raw: Any, shift: Any, float_type: str) -> Any:
    xp = ops.numpy
    slots = xp.bitwise_and(xp.right_shift(_signed_rank(ops, raw, float_type), shift), SLOT_COUNT - 1)
    return xp.where(xp.isfinite(raw) & (raw != 0), slots, SLOT_COUNT)


def _scale_of(ops: Operations, largest: Any, float_type: str) -> tuple[Any, Any]:
    """A power of two that keeps the squares in range, and its inverse's exponent."""
    xp, kind = ops.numpy, np.finfo(float_type)
    most, unit = -kind.minexp, 2**kind.nmant
    exponent = xp.minimum(ops.bitcast(largest, f"int{kind.bits}") // unit - most, most)
    return ops.bitcast((most + 1 - exponent) * unit, float_type), ops.cast(exponent, float_type)


def _sample_of(ops: Operations, tensor: Any) -> Any:
    """At hashed offsets, since a fixed stride would see only some of a matrix's columns."""
    xp = ops.numpy
    runs = xp.arange(math.prod(tensor.shape) // _RUN, dtype="int32")
    mixed = runs * 0x2C1B3C6D
    mixed = xp.bitwise_xor(mixed, xp.right_shift(mixed, 15)) * 0x297A2D39
    return ops.take(tensor, runs * _RUN + xp.bitwise_and(xp.right_shift(mixed, 24), _RUN - 1))


def _estimated_tally(ops: Operations, slots: Any, sample: Any, binned: Any) -> Any:
    """Threads queue to add to one bin. So crowded bins are estimated, and only the others are counted."""
    xp = ops.numpy
    sampled = ops.tally(sample)
    is_crowded = sampled >= _CROWDED
    exact = ops.tally(xp.where(xp.take(is_crowded, xp.minimum(slots, SLOT_COUNT - 1)), SLOT_COUNT, slots))
    # Rounding the running total, and not each count, keeps the total exact.
    seen, rest = xp.cumsum(xp.where(is_crowded, sampled, 0)), binned - ops.cast(xp.sum(exact), "int32")
    weight = ops.cast(rest, "float32") / ops.cast(xp.maximum(seen[-1], 1), "float32")
    due = xp.where(seen == seen[-1], rest, ops.cast(ops.cast(seen, "float32") * weight, "int32"))
    return exact + xp.concatenate([due[:1], due[1:] - due[:-1]])


def figures(ops: Operations, layout: Layout, tensor: Any) -> Any:
    """The bytes of a tensor of real numbers."""
    xp, float_type = ops.numpy, layout.float_type.name
    raw = ops.cast(tensor, float_type)  # flattening it would gather it, if it is sharded along a later axis
    is_finite = xp.isfinite(raw)
    counted = (is_finite, raw == 0, xp.isnan(raw), raw == math.inf, raw == -math.inf)
    counts = ops.cast(xp.stack([xp.sum(ops.cast(each, "int32")) for each in counted]), "int32")
    values = xp.where(is_finite & (raw != 0), raw, 0)  # XLA takes a subnormal number for zero, in some ops
    extremes = xp.stack(
        [xp.min(xp.where(is_finite, values, math.inf)), xp.max(xp.where(is_finite, values, -math.inf))]
    )
    extremes = xp.where(counts[0] > 0, extremes, 0)

    shifts = xp.arange(MOST_SHIFT, dtype="int32")
    keys = xp.right_shift(_signed_rank(ops, extremes, float_type)[:, None], shifts[None])
    is_too_wide = keys[1] >= xp.minimum(keys[0], 2**31 - 1 - NARROW_BINS) + NARROW_BINS
    shift = ops.cast(xp.sum(ops.cast(is_too_wide, "int32")), "int32")
    slots = _slots_of(ops, raw, shift, float_type)
    if math.prod(layout.shape) >= _LEAST_SAMPLED and layout.dtype.name in ("float32", "float16", "bfloat16"):
        # Not a sample of the slots, which XLA would then have to store.
        sample = _slots_of(ops, _sample_of(ops, raw), shift, float_type)
        tally = _estimated_tally(ops, slots, sample, counts[0] - counts[1])
    else:
        tally = ops.tally(slots)

    scale, exponent = _scale_of(ops, xp.max(xp.abs(extremes)), float_type)
    scaled = values * scale
    total = xp.sum(scaled)
    mean = xp.clip(
        total / ops.cast(xp.maximum(counts[0], 1), float_type), extremes[0] * scale, extremes[1] * scale
    )
    sums = [total, xp.sum(xp.abs(scaled)), xp.sum(xp.where(is_finite, xp.square(scaled - mean), 0))]
    measured = xp.stack([extremes[0], extremes[1], exponent, *sums])
    return xp.concatenate([ops.bytes_of(each) for each in (counts, tally, measured)])
