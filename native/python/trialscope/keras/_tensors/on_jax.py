"""JAX's arrays."""

import functools
from typing import Any

import jax
import numpy as np

from trialscope import _native
from trialscope._arrays import Array
from trialscope._packed_figures import measurements_in
from trialscope.jax._figures import layout_of, pack
from trialscope.jax._trace.rerun import copy_of
from trialscope.keras._tensors.processors import processor_count as thread_count

__all__ = ["copy", "is_on_accelerator", "measure", "read", "share", "thread_count"]


def _is_whole(value: Any) -> bool:
    return (
        isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer) and value.is_fully_addressable
    )


@functools.cache  # it cannot change once JAX has made an array
def _has_accelerator() -> bool:
    return bool(jax.default_backend() != "cpu")


def _is_on_host(value: Any) -> bool:
    return not (_has_accelerator() and _is_whole(value) and next(iter(value.devices())).platform != "cpu")


def read(variable: Any) -> Any:
    return variable.value


def share(value: object) -> Array | None:
    return np.asarray(value) if _is_whole(value) else None


def copy(tensors: list[Any], to_host: bool) -> Any:
    return [np.array(each) for each in tensors] if to_host else copy_of(tensors)


def is_on_accelerator(value: Any) -> bool:
    return not _is_on_host(value) and _is_whole(value) and value.size > 0


_pack_all = jax.jit(pack)


def measure(tensors: list[Any]) -> list[_native.Measurement]:
    layouts = [layout_of(each)._replace(shape=each.shape or (1,)) for each in tensors]
    return measurements_in(layouts, np.asarray(_pack_all(tensors)))
