"""TensorFlow's tensors, which never change: a variable that has been read moves when it is next written."""

import functools
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.ops import EagerTensor
from tensorflow.python.ops.gen_resource_variable_ops import read_variable_op
from tensorflow.python.ops.resource_variable_ops import ResourceVariable

from trialscope import _native
from trialscope._arrays import Array
from trialscope._device_figures import SLOT_COUNT
from trialscope._packed_figures import Layout, Operations, figures, measurements_in
from trialscope.keras._tensors.processors import processor_count

_OPERATIONS = Operations(
    keras.ops,
    tf.cast,
    tf.bitcast,
    lambda tensor, at: tf.gather(tf.reshape(tensor, [-1]), at),
    lambda slots: tf.math.unsorted_segment_sum(tf.ones_like(slots), slots, SLOT_COUNT + 1)[:SLOT_COUNT],
)
_REDUCED_TYPES = (tf.float32, tf.float16, tf.bfloat16)
_MOST_LAYOUTS = 256  # XLA compiles for each, and batches may have any number of shapes


def read(variable: Any) -> Any:
    """By the bare op, which takes a tenth of the time that the variable's own methods do."""
    own = variable._value
    if type(own) is ResourceVariable and tf.executing_eagerly():
        return read_variable_op(own.handle, own.dtype)
    return tf.convert_to_tensor(variable.value)


def share(value: Any) -> Array | None:
    is_plain = isinstance(value, EagerTensor) and value.dtype is not tf.string
    return np.asarray(value._numpy()) if is_plain else None


def copy(tensors: list[Any], to_host: bool) -> list[Any]:
    return [each.numpy() for each in tensors] if to_host else tensors


def _is_on_host(tensor: Any) -> bool:
    return "device:CPU" in tensor.backing_device


def is_on_accelerator(value: Any) -> bool:
    return isinstance(value, EagerTensor) and not _is_on_host(value) and value.dtype in _REDUCED_TYPES


@functools.cache  # it cannot change once TensorFlow has made a tensor
def thread_count() -> int:
    return tf.config.threading.get_intra_op_parallelism_threads() or processor_count()


class _Packers:
    """A compiled function for each layout, unless XLA cannot compile for the device."""

    def __init__(self) -> None:
        self._known: dict[Layout, Any] = {}
        self._has_failed = False

    def pack(self, layout: Layout, tensor: Any) -> Any:
        if self._has_failed or (layout not in self._known and len(self._known) >= _MOST_LAYOUTS):
            return None
        if layout not in self._known:
            function = tf.function(functools.partial(_pack, layout), jit_compile=True, autograph=False)
            self._known[layout] = function.get_concrete_function(tf.TensorSpec.from_tensor(tensor))
        try:
            return self._known[layout](tensor)
        except tf.errors.OpError:
            self._has_failed = True
            return None


def _pack(layout: Layout, tensor: Any) -> Any:
    return figures(_OPERATIONS, layout, tensor) if layout.is_reduced else _OPERATIONS.bytes_of(tensor)


_packers = _Packers()


def measure(tensors: list[Any]) -> list[_native.Measurement | None]:
    layouts = [Layout(np.dtype(each.dtype.as_numpy_dtype), tuple(each.shape)) for each in tensors]
    pieces = {at: piece for at, piece in enumerate(map(_packers.pack, layouts, tensors)) if piece is not None}
    if not pieces:
        return [None] * len(tensors)
    packed = tf.concat([*pieces.values()], 0).numpy()
    read_as = [layouts[at]._replace(shape=layouts[at].shape or (1,)) for at in pieces]
    found = dict(zip(pieces, measurements_in(read_as, packed), strict=True))
    return [*map(found.get, range(len(tensors)))]
