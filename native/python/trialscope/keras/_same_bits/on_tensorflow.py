"""Takes tensors out of a step's graph, so that Grappler rewrites the rest of it as it would have."""

import contextlib
import functools
from collections.abc import Callable, Container, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf.device_properties_pb2 import DeviceProperties, NamedDevice
from tensorflow.python.eager import context
from tensorflow.python.grappler import cluster, tf_optimizer
from tensorflow.python.ops.handle_data_util import get_resource_handle_data

from trialscope.keras._same_bits import Operation, is_computed_alike, needed_for

_REGROUPED = ("Add", "AddV2", "Sub", "Mul", "Div", "RealDiv")  # under the same names, to fold constants
_VIEWS = ("Identity", "Reshape", "Squeeze", "ExpandDims", "StopGradient", "EnsureShape")
_EXACT = ("Relu", "Relu6")  # which round nothing, whether or not they are fused


def _tensors_in(structure: Any) -> list[Any]:
    return [
        each for each in tf.nest.flatten(structure, expand_composites=True) if tf.is_symbolic_tensor(each)
    ]


def _inputs_of(node: Any) -> list[str]:
    return [each for each in node.input if not each.startswith("^")]


def _make_source(node: Any, argument: Any) -> None:
    """Grappler trusts the shape of a function's argument, and of these ops, but not of a placeholder."""
    node.op = "InfeedDequeue"
    if argument.dtype == tf.resource and (held := get_resource_handle_data(argument).shape_and_type):
        node.op, node.attr["dtype"].type = "VarHandleOp", held[0].dtype
        node.attr["shape"].shape.CopyFrom(held[0].shape)


class _Optimized:
    """The graph as Grappler leaves it, if it returns these tensors."""

    def __init__(self, graph: Any, effects: list[str], results: list[Any]) -> None:
        program = tf.compat.v1.MetaGraphDef(graph_def=graph.as_graph_def())
        self.ends = effects.copy()
        for at, tensor in enumerate(results):
            self.ends.append(name := f"trialscope_result_{at}")
            node = program.graph_def.node.add(
                name=name, op="Identity", input=[tensor.name.removesuffix(":0")]
            )
            node.attr["T"].type = tensor.dtype.as_datatype_enum
        program.collection_def["train_op"].node_list.value.extend(self.ends)
        devices = tf.config.list_logical_devices("GPU") + tf.config.list_logical_devices("CPU")
        machine = [
            NamedDevice(name=each.name, properties=DeviceProperties(type=each.device_type))
            for each in devices
        ]
        for node in program.graph_def.node:
            node.device = node.device or devices[0].name
            if node.op == "Placeholder":
                _make_source(node, graph.get_operation_by_name(node.name).outputs[0])
        optimized = tf_optimizer.OptimizeGraph(
            context.context().config, program, verbose=False, cluster=cluster.Cluster(devices=machine)
        )
        self._nodes = {node.name: node for node in optimized.node}

    def _owner(self, tensor: str) -> str:
        """The node whose memory it is."""
        node = self._nodes[tensor.partition(":")[0]]
        return self._owner(node.input[0]) if node.op in _VIEWS else str(node.name)

    @functools.cached_property
    def _terms(self) -> set[str]:
        """AddN starts from the first term that nothing else holds, so holding one would change its order."""
        sums = [_inputs_of(node) for node in self._nodes.values() if node.op == "AddN"]
        return {self._owner(each) for terms in sums if len(terms) > 2 for each in terms}

    def can_give(self, op: Any) -> bool:
        """A fused op has the name of its last part."""
        if op.type == "StatelessWhile":  # which becomes other ops, and stores its results all the same
            return True
        if (node := self._nodes.get(op.name)) is None or self._owner(op.name) in self._terms:
            return False
        if node.op in _REGROUPED:
            return sorted(node.input) == sorted(op.node_def.input)
        return bool(node.op == op.type or node.op.startswith("_"))

    def describe(self, tensor: str) -> tuple[object, Sequence[str]]:
        name, _, place = tensor.partition(":")
        node = self._nodes[name]
        inputs = _inputs_of(node)
        if node.op == "Identity":
            return self.describe(inputs[0])
        if node.op in ("AddV2", "Mul"):  # Grappler has sorted them by name, and names may differ
            inputs.sort(key=lambda each: self._nodes[each.partition(":")[0]].op)
        attributes = {key: value for key, value in node.attr.items() if not key.startswith("_")}
        argument = name if node.op in ("InfeedDequeue", "VarHandleOp") else None
        return (node.op, place or "0", attributes, argument), inputs


def _behind_barrier(tensor: Any) -> Any:
    """An op that Grappler does not see through."""
    return tensor if tensor.dtype == tf.resource else tf.raw_ops.EnsureShape(input=tensor, shape=tensor.shape)


def _computed_again(graph: Any, ops: list[Any], seen: Any, is_stored: Callable[[Any], bool]) -> Any:
    stored: Container[str] = {
        each.name
        for op in ops
        if op._is_stateful or op.type == "Placeholder" or is_stored(op)
        for each in op.outputs
    }
    program = [
        Operation(op, [each.name for each in op.inputs], [each.name for each in op.outputs]) for op in ops
    ]
    repeated, sources = needed_for([each.name for each in _tensors_in(seen)], program, stored)
    copies = {name: _behind_barrier(graph.get_tensor_by_name(name)) for name in sources}
    for op, inputs, outputs in repeated:
        with tf.device(op.device):
            types = [each.dtype for each in op.outputs]
            again = graph.create_op(op.type, [*map(copies.get, inputs)], types, attrs=dict(op.node_def.attr))
        for name, tensor, copy in zip(outputs, op.outputs, again.outputs, strict=True):
            copy.set_shape(tensor.shape)
            copies[name] = copy

    def copy_of(tensor: Any) -> Any:
        return copies[tensor.name] if tf.is_symbolic_tensor(tensor) and tensor.name not in stored else tensor

    return tf.nest.map_structure(copy_of, seen, expand_composites=True)


def taken_out(result: Any, seen: Any) -> Any:
    """What to return in place of `seen`, from a step that has been traced up to its `result`."""
    graph = tf.compat.v1.get_default_graph()
    ops, names = graph.get_operations(), {each.name for each in _tensors_in(seen)}
    effects = [op.name for op in ops if op._is_stateful and op.type != "ReadVariableOp"]
    results = _tensors_in(result)
    results += [op.inputs[0] for op in ops if op.type in _EXACT and op.inputs[0].name in names]
    with contextlib.suppress(Exception):  # as for a graph of over 2 GB, or a Grappler with other ways
        own = _Optimized(graph, effects, results)
        copies = _computed_again(graph, ops, seen, own.can_give)
        tapped = _Optimized(graph, effects, results + _tensors_in(copies))
        if is_computed_alike(zip(own.ends, own.ends, strict=True), own.describe, tapped.describe):
            return copies
    return _computed_again(graph, ops, seen, lambda _: False)
