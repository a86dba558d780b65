"""Between numpy's arrays and the forms in which tensors cross to and from the C core."""

import math
import struct
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from trialscope import _native
from trialscope.exceptions import SMDebugTypeError

Array: TypeAlias = NDArray[Any]
Reading: TypeAlias = _native.Reading

_NARROW_FLOATS = ("float16", "bfloat16", "float8_e4m3fn", "float8_e5m2")
_STRING_SIZE = struct.Struct("<I")
_IS_FINITE, _COUNT, _L2 = attrgetter("is_finite"), attrgetter("count"), attrgetter("l2")


def as_array(value: object) -> Array:
    """As in smdebug, a bare number or string becomes an array of one."""
    if isinstance(value, np.ndarray):
        return value
    return np.array([value]) if np.isscalar(value) else np.asarray(value)


def is_text(array: Array) -> bool:
    return array.dtype.kind in "USOT"


def _encoded(text: object) -> bytes:
    if not isinstance(text, str | bytes):
        raise SMDebugTypeError(f"A tensor holds numbers or strings, and not {type(text).__name__}.")
    return text.encode(errors="backslashreplace") if isinstance(text, str) else text


def to_native(array: Array) -> object:
    dtype = array.dtype
    if dtype.char in "fdeqlihbQLIHB?FD":
        return array if dtype.isnative else array.astype(dtype.newbyteorder("="))
    if dtype.name in _NARROW_FLOATS:  # ml_dtypes' arrays have no buffer
        return dtype.name, array.shape, array.tobytes()
    if dtype.kind in "USOT":
        return "string", array.shape, tuple(map(_encoded, array.flat))
    raise SMDebugTypeError(f"A trial cannot hold the dtype {dtype}. Convert it, as with astype(float).")


measure_number = _native.measure_number


def global_norm(figures: Sequence[_native.Measurement]) -> float:
    if all(map(_IS_FINITE, figures)):
        return math.hypot(*map(_L2, filter(_COUNT, figures)))
    return math.nan if any(each.nan for each in figures) else math.inf


def non_finite_flags(figures: _native.Measurement) -> int:
    """As the core's `find_origin` takes them."""
    return (figures.nan > 0) | (figures.positive_inf > 0) << 1 | (figures.negative_inf > 0) << 2


def kinds_of_flags(flags: int) -> str:
    return " and ".join(kind for at, kind in enumerate(("NaN", "+inf", "-inf")) if flags >> at & 1)


def non_finite_kinds(figures: _native.Measurement) -> str:
    return kinds_of_flags(non_finite_flags(figures))


def _strings(elements: bytearray) -> list[str]:
    strings, at = [], 0
    while at < len(elements):
        start = at + _STRING_SIZE.size
        at = start + _STRING_SIZE.unpack_from(elements, at)[0]
        strings.append(elements[start:at].decode(errors="replace"))
    return strings


def from_native(dtype: str, shape: Sequence[int], elements: bytearray) -> Array:
    """Narrow floats arrive as float32, and stay so unless numpy has their type."""
    if dtype == "string":
        return np.array(_strings(elements), dtype=str).reshape(shape)
    array = np.frombuffer(elements, "float32" if dtype in _NARROW_FLOATS else dtype).reshape(shape)
    return array.astype(np.float16) if dtype == "float16" else array
