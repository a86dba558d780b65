"""Reads, copies and measures the back end's tensors, where they lie."""

import functools
import importlib
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from trialscope import _native
from trialscope._arrays import Array, as_array, is_text, to_native

BACKENDS = ("tensorflow", "jax", "torch")
MOST_DEVICE_BYTES = 2**28  # of one copy of the variables


@functools.cache
def _backend(name: str) -> Any:
    return importlib.import_module(f"{__name__}.on_{name if name in BACKENDS else 'others'}")


def backend() -> Any:
    """One of this folder's modules, which all have the functions of `on_others`."""
    return _backend(keras.backend.backend())


def to_array(value: object) -> Array:
    """It may share the tensor's memory."""
    if isinstance(value, float | np.ndarray):
        return as_array(value)
    if isinstance(value, keras.Variable):
        value = backend().read(value)
    array = backend().share(value)
    if array is None and not keras.ops.is_tensor(value):
        return as_array(value)
    return as_array((np.asarray(keras.ops.convert_to_numpy(value)) if array is None else array)[()])


def size_of(variables: Sequence[Any]) -> int:
    return sum(math.prod(each.shape) * np.dtype(each.dtype).itemsize for each in variables)


def copies_of(tensors: list[Any], to_host: bool) -> Sequence[Any]:
    """Which no later update changes."""
    copies: Sequence[Any] = backend().copy(tensors, to_host) if tensors else []
    return copies


def measure_all(values: Sequence[Any]) -> list[_native.Measurement | None]:
    """With one wait for those on an accelerator. A text has no measurement."""
    own, distinct = backend(), {id(value): value for value in values}
    distant = {key: value for key, value in distinct.items() if own.is_on_accelerator(value)}
    found = dict(zip(distant, own.measure([*distant.values()]), strict=True)) if distant else {}
    arrays = {key: to_array(value) for key, value in distinct.items() if found.get(key) is None}
    numbers = {key: to_native(array) for key, array in arrays.items() if not is_text(array)}
    found.update(zip(numbers, _native.measure_all([*numbers.values()], own.thread_count()), strict=True))
    return [found.get(id(value)) for value in values]
