"""Which of a graph's tensors a run computes, and which can be fetched at all."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

# Their outputs may be dead, and to fetch a dead tensor fails the run.
_BRANCHES = ("Switch", "RefSwitch")
_VARIABLES = ("VariableV2", "Variable", "VarHandleOp")


def variable_behind(tensor: Any) -> Any:
    """The variable's op, if the tensor is that or a plain read of it; or None."""
    op = tensor.op
    while op.type in ("Identity", "ReadVariableOp", *_BRANCHES):
        op = op.inputs[0].op
    return op if op.type in _VARIABLES else None


def elements_of(graph: Any, structure: object) -> list[Any]:
    """The tensors and operations in a run's fetches, or in the keys of its feeds."""
    found = []
    for item in tf.nest.flatten(structure):
        is_composite = isinstance(item, tf.SparseTensor | tf.IndexedSlices | tf.RaggedTensor)
        parts = tf.nest.flatten(item, expand_composites=True) if is_composite else [item]
        found += [graph.as_graph_element(part) for part in parts if part is not None]
    return found


def _inside_branches(graph: Any) -> set[str]:
    """The tensors that only some runs compute. TensorFlow 1's `cond` leaves them in the main graph."""
    ops = graph.get_operations()
    conditions: dict[Any, frozenset[tuple[str, int]]] = defaultdict(
        frozenset
    )  # each a predicate and its outcome

    def of_tensor(tensor: Any) -> frozenset[tuple[str, int]]:
        op = tensor.op
        is_branch = op.type in _BRANCHES and op.inputs[1].op.type != "LoopCond"
        return conditions[op] | {(op.inputs[1].name, tensor.value_index)} if is_branch else conditions[op]

    has_changed = any(op.type in _BRANCHES for op in ops)
    while has_changed:  # since a switch may be made after the op that it feeds
        has_changed = False
        for op in ops:
            inputs = [of_tensor(each) for each in op.inputs if "NextIteration" not in each.op.type]
            if op.type in ("Merge", "RefMerge"):
                needed = frozenset.intersection(*inputs)
            else:
                needed = frozenset().union(*inputs, *(conditions[each] for each in op.control_inputs))
            has_changed |= needed != conditions[op]
            conditions[op] = needed
    return {tensor.name for op in ops for tensor in op.outputs if of_tensor(tensor)}


def fetchable_names(graph: Any) -> set[str]:
    return {
        tensor.name
        for op in graph.get_operations()
        if op.type not in _BRANCHES and op._control_flow_context is None and graph.is_fetchable(op)
        for tensor in op.outputs
        # A reference would be read while it is being updated.
        if tensor.dtype.is_numpy_compatible
        and not tensor.dtype.is_quantized
        and not tensor.dtype._is_ref_dtype
    } - _inside_branches(graph)


class Reach:
    def __init__(self, fetches: Iterable[Any], feeds: Iterable[Any]) -> None:
        self.fed = {tensor.name for tensor in feeds}
        # Only those that are used, since an op's spare outputs may hold anything.
        self.tensors: dict[str, Any] = {}
        self.ops: set[Any] = set()
        waiting = list(fetches)
        while waiting:
            element = waiting.pop()
            if not isinstance(element, tf.Operation):
                self.tensors[element.name] = element
                if element.name not in self.fed:
                    waiting.append(element.op)
            elif element not in self.ops:
                self.ops.add(element)
                waiting += [*element.inputs, *element.control_inputs]

    def has(self, tensor: Any) -> bool:
        """Whether fetching it would run no other op."""
        return tensor.name in self.fed or tensor.op in self.ops
