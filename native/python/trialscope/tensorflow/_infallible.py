"""The ops that cannot fail, whatever values they are given. Being stateless is not enough for that."""

from typing import Any

import tensorflow as tf

_OF_ANY_SHAPE = (
    *("Const", "NoOp", "Identity", "StopGradient", "Cast", "Shape", "Size", "Rank"),
    *("Neg", "Abs", "Square", "Sqrt", "Exp", "Log", "Log1p", "Relu", "Sigmoid", "Tanh", "L2Loss"),
)
_BROADCASTING = (
    "Add",
    "AddV2",
    "Sub",
    "Mul",
    "RealDiv",
    "DivNoNan",
    "SquaredDifference",
    "Maximum",
    "Minimum",
)
_REDUCTIONS = ("Sum", "Mean", "Max", "Min")
_CHECKED_IF_SHAPES_ARE_KNOWN = (
    "AddN",
    "Squeeze",
    "Select",
    "SelectV2",
    "ZerosLike",
    "Greater",
    "GreaterEqual",
)


def _always_broadcast(one: Any, other: Any) -> bool:
    if one.rank is None or other.rank is None:
        return 0 in (one.rank, other.rank)
    sizes = zip(reversed(one.as_list()), reversed(other.as_list()), strict=False)
    return all(1 in pair or None not in pair for pair in sizes)


def _is_every_axis(op: Any) -> bool:
    """As a reduction lists them for a tensor of unknown rank."""
    if op.type != "Range":
        return False
    start, limit, stride = op.inputs
    return limit.op.type == "Rank" and all(
        each.op.type == "Const" and tf.get_static_value(each) == value
        for each, value in ((start, 0), (stride, 1))
    )


def _has_sound_axes(values: Any, axes: Any) -> bool:
    if _is_every_axis(axes.op):
        return axes.op.inputs[1].op.inputs[0] is values
    listed, rank = tf.get_static_value(axes), values.shape.rank
    return (
        listed is not None and rank is not None and len({each % rank for each in listed.flat}) == listed.size
    )


def cannot_fail(op: Any) -> bool:
    """It relies on the checks of shapes that TensorFlow made as the graph was built."""
    types = [each.dtype for each in (*op.inputs, *op.outputs)]
    if any(each._is_ref_dtype or not (each.is_floating or each.is_integer or each.is_bool) for each in types):
        return False  # a reference may be to a variable that is not initialised
    if op.type in _BROADCASTING:  # an integer cannot be divided by zero
        return types[0].is_floating and _always_broadcast(*(each.shape for each in op.inputs))
    if op.type in _REDUCTIONS:
        return _has_sound_axes(*op.inputs)
    if op.type in _CHECKED_IF_SHAPES_ARE_KNOWN or (op.type == "Reshape" and op.inputs[1].op.type == "Const"):
        return all(each.shape.is_fully_defined() for each in op.inputs)
    return op.type in _OF_ANY_SHAPE or _is_every_axis(op)
