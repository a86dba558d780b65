"""Tensors' figures by JAX's own operations, packed as bytes so that one array leaves the device."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from trialscope import _native
from trialscope._arrays import Array, to_native
from trialscope._device_figures import FIGURE_COUNT, MOST_SHIFT, NARROW_BINS, ROW_WIDTH, SLOT_COUNT

_COUNTED, _MEASURED = 5, 6  # of the figures, in order


class Layout(NamedTuple):
    """What the host must know to read one tensor's bytes."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    float_type: np.dtype[Any] | None  # of its figures; None if it is smaller than they are, and comes itself

    @property
    def size_bytes(self) -> int:
        if self.float_type is None:
            return math.prod(self.shape) * self.dtype.itemsize
        return 4 * (_COUNTED + SLOT_COUNT) + _MEASURED * self.float_type.itemsize

    def elements(self, content: bytes) -> Array | None:
        return np.frombuffer(content, self.dtype).reshape(self.shape) if self.float_type is None else None

    def measurement(self, content: bytes) -> _native.Measurement:
        if (elements := self.elements(content)) is not None:
            return _native.measure(to_native(elements))
        integers = np.frombuffer(content, np.int32, _COUNTED + SLOT_COUNT)
        row = np.zeros(ROW_WIDTH, np.int32)
        figures = row[: 2 * FIGURE_COUNT].view(np.float64)
        figures[:_COUNTED] = integers[:_COUNTED]
        figures[_COUNTED : _COUNTED + _MEASURED] = np.frombuffer(
            content, self.float_type, offset=integers.nbytes
        )
        row[2 * FIGURE_COUNT :] = integers[_COUNTED:]
        return _native.from_device(self.dtype.name, self.shape, row)


def _bytes_of(tensor: jax.Array) -> jax.Array:
    if jnp.iscomplexobj(tensor):
        tensor = jnp.stack([tensor.real, tensor.imag], -1)
    return (
        tensor.astype(jnp.uint8) if tensor.dtype == bool else lax.bitcast_convert_type(tensor, jnp.uint8)
    ).ravel()


def _signed_rank(values: jax.Array) -> jax.Array:
    """The rank of docs/reference/histograms.md, less 2**31."""
    magnitude = jnp.minimum(jnp.abs(values), np.finfo(np.float32).max)
    nearest = magnitude.astype(jnp.float32)
    bits = lax.bitcast_convert_type(nearest, jnp.int32) - (nearest.astype(values.dtype) > magnitude).astype(
        jnp.int32
    )
    bits = jnp.maximum(bits, (values != 0).astype(jnp.int32))
    return jnp.where(values < 0, -1 - bits, bits)


@jax.jit  # so that it is traced once for each shape, and is one call where the caller is not compiled
def _figures(raw: jax.Array) -> jax.Array:
    is_finite = jnp.isfinite(raw)
    counted = (is_finite, raw == 0, jnp.isnan(raw), raw == jnp.inf, raw == -jnp.inf)
    counts = jnp.stack([each.sum(dtype=jnp.int32) for each in counted])
    values = jnp.where(is_finite & (raw != 0), raw, 0)  # XLA takes a subnormal number for zero, in some ops
    extremes = jnp.stack(
        [values.min(where=is_finite, initial=jnp.inf), values.max(where=is_finite, initial=-jnp.inf)]
    )
    extremes = jnp.where(counts[0] > 0, extremes, 0)

    keys = _signed_rank(extremes)[:, None] >> jnp.arange(MOST_SHIFT, dtype=jnp.int32)[None]
    shift = (keys[1] >= jnp.minimum(keys[0], 2**31 - 1 - NARROW_BINS) + NARROW_BINS).sum(dtype=jnp.int32)
    slots = (_signed_rank(values) >> shift) & (SLOT_COUNT - 1)
    tally = jnp.zeros(SLOT_COUNT, jnp.int32).at[slots].add((values != 0).astype(jnp.int32))

    # A power of two keeps the squares in range.
    most = -np.finfo(raw.dtype).minexp
    exponent = jnp.clip(jnp.frexp(jnp.abs(extremes).max())[1], -most, most)
    scale = jnp.ldexp(jnp.ones((), raw.dtype), -exponent)
    scaled = values * scale
    total = scaled.sum()
    mean = jnp.clip(
        total / jnp.maximum(counts[0], 1).astype(raw.dtype), extremes[0] * scale, extremes[1] * scale
    )
    sums = [total, jnp.abs(scaled).sum(), jnp.square(scaled - mean).sum(where=is_finite)]
    measured = jnp.stack([*extremes, exponent.astype(raw.dtype), *sums])
    return jnp.concatenate([_bytes_of(counts), _bytes_of(tally), _bytes_of(measured)])


def pack(tensor: jax.Array) -> tuple[Layout, jax.Array]:
    dtype = np.dtype(tensor.dtype)
    if tensor.size <= ROW_WIDTH:
        return Layout(dtype, tensor.shape, None), _bytes_of(tensor)
    values = jnp.abs(tensor) if jnp.iscomplexobj(tensor) else tensor
    float_type = np.dtype(np.float64 if values.dtype.itemsize == 8 else np.float32)
    return Layout(dtype, tensor.shape, float_type), _figures(values.astype(float_type).ravel())
