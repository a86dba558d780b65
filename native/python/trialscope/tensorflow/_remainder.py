"""Finishes tensors that a run stops short of, away from the user's session.

A training op seldom needs the last ops of its loss, such as the mean. Copies of those ops are run on the CPU,
in a graph of our own, on tensors that the user's run computes anyway.
"""

from collections.abc import Container, Iterable, Mapping
from typing import Any

import tensorflow as tf

from trialscope.tensorflow._reach import Reach, variable_behind

# They have no state, and cost little beside the run itself.
_LIGHT_OPS = frozenset(
    (
        *("Const", "Identity", "StopGradient", "Cast", "Shape", "Size", "Rank", "Range", "Fill"),
        *("Reshape", "Squeeze", "ExpandDims", "Pack", "ZerosLike", "OnesLike", "BroadcastTo"),
        *("Neg", "Abs", "Square", "Sqrt", "Exp", "Log", "Log1p", "Relu", "Sigmoid", "Tanh", "L2Loss"),
        *("Add", "AddV2", "AddN", "Sub", "Mul", "RealDiv", "DivNoNan", "Pow", "SquaredDifference"),
        *("Maximum", "Minimum", "Select", "SelectV2", "Equal", "NotEqual", "Greater", "GreaterEqual"),
        *("Less", "LessEqual", "Sum", "Mean", "Max", "Min", "Prod"),
    )
)


def _is_ordered_read(tensor: Any) -> bool:
    """One that must wait for other ops may see another value than the variable had as the run began."""
    op = tensor.op
    return bool(op.control_inputs) or any(map(_is_ordered_read, op.inputs))


class Remainder:
    def __init__(self, reach: Reach, fetchable: Container[str], variables: Mapping[str, Any]) -> None:
        """`variables` are by the names of their ops."""
        self.tensors: dict[str, Any] = {}  # that it can give
        self._reach, self._fetchable, self._variables = reach, fetchable, variables
        self._session: Any = None

    def extend_to(self, target: Any) -> None:
        """Comes before `compute`. It does nothing if that needs other ops, or what the run lacks."""
        found = self._walk([target])
        if found is not None:
            self.tensors |= {each.name: each for each in (*found[0], *found[1])}

    def sources(self, targets: Iterable[Any]) -> list[Any]:
        """What `compute` must be given for these."""
        found = self._walk(targets)
        return found[1] if found is not None else []

    def variable_of(self, source: Any) -> Any:
        """None if the source is to be fetched with the run, and not read before it."""
        op = variable_behind(source)
        return None if op is None else self._variables[op.name]

    def compute(self, targets: list[Any], given: Mapping[str, Any]) -> list[Any]:
        """None for one whose ops fail on these values, as they would have failed the user's run."""
        if self._session is None:
            self._session = self._new_session()
        try:
            feeds = {each.name: given[each.name] for each in self.sources(targets)}
            return list(self._session.run([each.name for each in targets], feeds))
        except (tf.errors.OpError, KeyError):
            return [self.compute([each], given)[0] for each in targets] if len(targets) > 1 else [None]

    def _walk(self, targets: Iterable[Any]) -> tuple[list[Any], list[Any]] | None:
        """The tensors to compute, and those to start from."""
        computed, sources, seen, waiting = [], [], set(), list(targets)
        while waiting:
            tensor = waiting.pop()
            if tensor.name in seen:
                continue
            seen.add(tensor.name)
            is_fed, variable = tensor.name in self._reach.fed, variable_behind(tensor)
            if variable is not None:
                is_usable = variable in self._reach.ops and variable.name in self._variables
                if is_fed or not is_usable or _is_ordered_read(tensor):
                    return None
                sources.append(tensor)
            elif tensor.name not in self._fetchable:
                return None
            elif is_fed or (tensor.op in self._reach.ops and tensor.op.type != "Const"):
                sources.append(tensor)
            elif tensor.op.type in _LIGHT_OPS:
                computed.append(tensor)
                waiting += tensor.op.inputs
            else:
                return None
        return computed, sources

    def _new_session(self) -> Any:
        computed, sources = self._walk(self.tensors.values()) or ([], [])
        definition = tf.compat.v1.GraphDef()
        for op in dict.fromkeys(each.op for each in computed):
            node = definition.node.add(name=op.name, op=op.type, input=[each.name for each in op.inputs])
            for name, value in op.node_def.attr.items():
                if not name.startswith("_"):  # such as where it is placed
                    node.attr[name].CopyFrom(value)
        # A source keeps its name, and so its place among its op's outputs.
        for op in dict.fromkeys(each.op for each in sources):
            types = [each.dtype.base_dtype.as_datatype_enum for each in op.outputs]
            node = definition.node.add(name=op.name, op="IdentityN")
            node.attr["T"].list.type.extend(types)
            for place, dtype in enumerate(types):
                blank = definition.node.add(name=f"{op.name}/trialscope_{place}", op="Placeholder")
                blank.attr["dtype"].type = dtype
                node.input.append(blank.name)
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(definition, name="")
        config = tf.compat.v1.ConfigProto(device_count={"GPU": 0}, inter_op_parallelism_threads=-1)
        return tf.compat.v1.Session(graph=graph, config=config)
