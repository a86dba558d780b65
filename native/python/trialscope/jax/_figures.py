"""A tensor's figures, as bytes, within a compiled step: by the core on a CPU, and elsewhere by XLA."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from trialscope import _native
from trialscope._device_figures import ROW_WIDTH, SLOT_COUNT
from trialscope._packed_figures import Layout, Operations, figures

_CORE_CALL = "trialscope_measure"
_OPERATIONS = Operations(
    jnp,
    jnp.astype,
    lax.bitcast_convert_type,
    lambda slots: jnp.zeros(SLOT_COUNT, jnp.int32).at[slots].add(1, mode="drop"),
)


@functools.cache
def _can_call_core() -> bool:
    """XLA would gather a tensor that lies on several devices, for a call that it cannot split."""
    if jax.default_backend() != "cpu" or jax.device_count() > 1:
        return False
    try:
        jax.ffi.register_ffi_target(_CORE_CALL, _native.xla_handler(), platform="cpu")
    except (AttributeError, RuntimeError):  # this JAX has another interface
        return False
    return True


def _bytes_of(tensor: jax.Array) -> jax.Array:
    if jnp.iscomplexobj(tensor):
        tensor = jnp.stack([tensor.real, tensor.imag], -1)
    content: jax.Array = _OPERATIONS.bytes_of(tensor.astype(jnp.uint8) if tensor.dtype == bool else tensor)
    return content


# So that it is traced once for each shape, and is one call where the caller is not compiled.
@functools.partial(jax.jit, static_argnums=0)
def _reduce(layout: Layout, tensor: jax.Array) -> jax.Array:
    content: jax.Array
    if layout.is_row:
        row = jax.ShapeDtypeStruct((4 * ROW_WIDTH,), jnp.uint8)  # type: ignore[no-untyped-call]
        content = jax.ffi.ffi_call(_CORE_CALL, row, vmap_method="sequential")(tensor)
    else:
        content = figures(_OPERATIONS, layout, jnp.abs(tensor) if jnp.iscomplexobj(tensor) else tensor)
    return content


def layout_of(tensor: jax.Array) -> Layout:
    return Layout(np.dtype(tensor.dtype), tensor.shape, _can_call_core())


def pack(tensor: jax.Array) -> tuple[Layout, jax.Array]:
    layout = layout_of(tensor)
    return layout, _reduce(layout, tensor) if layout.is_reduced else _bytes_of(tensor)
