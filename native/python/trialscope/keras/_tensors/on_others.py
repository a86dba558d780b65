"""For a back end that is known only through Keras."""

from typing import Any

import keras
import numpy as np

from trialscope._arrays import Array


def read(variable: Any) -> Any:
    return variable.value


def share(value: object) -> Array | None:
    """Its elements, with no copy if they are on the host. None if that takes Keras's conversion."""
    return None


def copy(tensors: list[Any], to_host: bool) -> list[Any]:
    return [np.array(keras.ops.convert_to_numpy(each)) for each in tensors]


def is_on_accelerator(value: object) -> bool:
    """Whether it is one for the module's `measure`, which gives None for any that must come to the host."""
    return False


def thread_count() -> int:
    """How many the back end leaves idle between steps."""
    return 1
