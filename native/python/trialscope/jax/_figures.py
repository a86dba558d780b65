"""Tensors' figures, as bytes, within a compiled step: by the core on a CPU, and elsewhere by XLA."""

import functools
import math
from collections import defaultdict
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from trialscope import _native
from trialscope._device_figures import ROW_WIDTH, SLOT_COUNT
from trialscope._packed_figures import Layout, Operations, figures

_CORE_CALL = "trialscope_measure"
_MOST_STACKED = 2**25  # elements, which are copied
_WHOLE = jax.P()  # type: ignore[no-untyped-call]
_OPERATIONS = Operations(
    jnp,
    jnp.astype,
    lax.bitcast_convert_type,
    lambda tensor, at: tensor[jnp.unravel_index(at, tensor.shape)],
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
    if (sharding := jax.typeof(tensor).sharding).mesh.explicit_axes:
        tensor = jax.sharding.reshard(tensor, sharding.update(spec=_WHOLE))  # type: ignore[no-untyped-call]
    if jnp.iscomplexobj(tensor):
        tensor = jnp.stack([tensor.real, tensor.imag], -1)
    content: jax.Array = _OPERATIONS.bytes_of(tensor.astype(jnp.uint8) if tensor.dtype == bool else tensor)
    return content


# Each of these two is traced once for each shape, and is one call where the caller is not compiled.
@jax.jit
def _by_core(tensor: jax.Array) -> jax.Array:
    row = jax.ShapeDtypeStruct((4 * ROW_WIDTH,), jnp.uint8)  # type: ignore[no-untyped-call]
    content: jax.Array = jax.ffi.ffi_call(_CORE_CALL, row, vmap_method="sequential")(tensor)
    return content


@functools.partial(jax.jit, static_argnums=0)
def _by_xla(layout: Layout, tensors: list[jax.Array]) -> list[jax.Array]:
    """Of tensors of one type and shape."""

    def reduce(tensors: list[jax.Array]) -> list[jax.Array]:
        # Otherwise each pass may compute the elements anew, and round them in its own way.
        stack = lax.optimization_barrier(jnp.stack(tensors))  # type: ignore[no-untyped-call]
        real = jnp.abs(stack) if jnp.iscomplexobj(stack) else stack
        return list(jax.vmap(functools.partial(figures, _OPERATIONS, layout))(real))

    if not (mesh := jax.typeof(tensors[0]).sharding.mesh).explicit_axes:
        return reduce(tensors)
    # JAX would ask how to shard each reshape and gather, which XLA can choose.
    with jax.sharding.use_abstract_mesh(mesh):
        rows: list[jax.Array] = jax.sharding.auto_axes(reduce, axes=mesh.explicit_axes, out_sharding=_WHOLE)(
            tensors
        )
    return rows


def layout_of(tensor: jax.Array) -> Layout:
    return Layout(np.dtype(tensor.dtype), tensor.shape, _can_call_core())


def pack(tensors: Sequence[jax.Array]) -> jax.Array:
    """Their bytes, end to end. XLA takes many launches to measure one, so those that are alike share them."""
    pieces: dict[int, jax.Array] = {}
    alike: defaultdict[tuple[Layout, object], list[int]] = defaultdict(list)
    for at, tensor in enumerate(tensors):
        if not (layout := layout_of(tensor)).is_reduced:
            pieces[at] = _bytes_of(tensor)
        elif layout.is_row:
            pieces[at] = _by_core(tensor)
        else:
            alike[layout, jax.typeof(tensor)].append(at)
    for (layout, _), places in alike.items():
        height = max(1, _MOST_STACKED // math.prod(layout.shape))
        for start in range(0, len(places), height):
            group = places[start : start + height]
            pieces.update(zip(group, _by_xla(layout, [tensors[at] for at in group]), strict=True))
    return jnp.concatenate([pieces[at] for at in range(len(tensors))])
