"""What each of a graph's variables and tensors is for."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

import tensorflow as tf

from trialscope._recorder.labels import MODEL, Label, parameter_label
from trialscope.core.collection import CollectionKeys
from trialscope.tensorflow._reach import fetchable_names, variable_behind

_Keys = tf.compat.v1.GraphKeys
_UPDATE = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]")
_BACKWARD = re.compile(r"(^|/)gradients(_\d+)?/")
_BATCHES = (
    "Placeholder",
    "PlaceholderV2",
    "IteratorGetNext",
    "IteratorGetNextSync",
    "QueueDequeueManyV2",
    "QueueDequeueUpToV2",
)


def _scope_of(name: str) -> str:
    return name.rpartition("/")[0]


def input_names(tensor: Any) -> list[str]:
    """As they are recorded: a variable is under its own name, and not that of the op that reads it."""
    return [
        each.name if (op := variable_behind(each)) is None else f"{op.name}:0" for each in tensor.op.inputs
    ]


def summaries(graph: Any) -> Iterator[tuple[str, Any]]:
    """Each tag, with the tensor behind it. A summary itself is never run: a histogram's fails on a NaN."""
    for summary in graph.get_collection(_Keys.SUMMARIES):
        if summary.op.type in ("ScalarSummary", "HistogramSummary"):
            tag = tf.get_static_value(summary.op.inputs[0])
            yield (
                tag.decode(errors="replace") if isinstance(tag, bytes) else summary.op.name,
                summary.op.inputs[1],
            )


class Survey:
    def __init__(self, graph: Any, gradients: Mapping[str, str], losses: Iterable[Any]) -> None:
        """`gradients` has the names of those that the script pointed out, with their variables' if known."""
        self.graph, self.version = graph, graph.version
        self.fetchable = fetchable_names(graph)
        self.losses = [*graph.get_collection(_Keys.LOSSES), *losses]
        self._gradients = dict(gradients)
        self._optimizer_state: dict[str, set[str]] = {}  # with the variables that each helps to update
        self._learning_rates: set[str] = set()
        for op in graph.get_operations():
            if _UPDATE.match(op.type):
                self._note_update(op)

    def _note_update(self, op: Any) -> None:
        inputs = {
            argument.name: tensor for argument, tensor in zip(op.op_def.input_arg, op.inputs, strict=True)
        }
        variables = [f"{each.name}:0" for each in map(variable_behind, op.inputs) if each is not None]
        for state in variables[1:]:
            self._optimizer_state.setdefault(state, set()).add(variables[0])
        if "lr" in inputs and (rate := variable_behind(inputs["lr"])) is not None:
            self._learning_rates.add(f"{rate.name}:0")
        gradient = inputs.get("grad", inputs.get("delta"))
        if gradient is not None and variables:
            self._gradients.setdefault(gradient.name, variables[0])

    def variables(self) -> Iterator[tuple[Label, Any]]:
        trainable = {each.name for each in self.graph.get_collection(_Keys.TRAINABLE_VARIABLES)}
        listed = (_Keys.TRAINABLE_VARIABLES, _Keys.GLOBAL_VARIABLES, _Keys.LOCAL_VARIABLES)
        for name, variable in {
            each.name: each for key in listed for each in self.graph.get_collection(key)
        }.items():
            if name in trainable:
                yield parameter_label(name, "bias" in name.lower(), _scope_of(name)), variable
            elif name in self._optimizer_state:
                role = "learning_rate" if name in self._learning_rates else "optimizer_state"
                first, *others = self._optimizer_state[name]
                of = "" if others or name in self._learning_rates else first
                yield Label(name, role, CollectionKeys.OPTIMIZER_VARIABLES, _scope_of(name), of), variable
            else:
                yield Label(name, "metric", None, _scope_of(name)), variable

    def tensors(self, names: Container[str], fed: Container[str]) -> Iterator[tuple[Label, Any]]:
        """In the order in which the graph was built, in which each op comes after its inputs."""
        losses = {each.name for each in self.losses}
        from_batch: set[str] = set()
        from_gradient: set[str] = set()
        for op in self.graph.get_operations():
            for tensor in (each for each in op.outputs if each.name in names):
                name, inputs = tensor.name, {each.name for each in op.inputs}
                is_batch = name in fed or op.type in _BATCHES
                if is_batch or not from_batch.isdisjoint(inputs):
                    from_batch.add(name)
                if name in self._gradients or not from_gradient.isdisjoint(inputs):
                    from_gradient.add(name)
                if name not in self.fetchable or variable_behind(tensor) is not None:
                    continue
                label = Label(name, "metric", None, _scope_of(name), op=op.type)
                if name in self._gradients:
                    of = self._gradients[name]
                    label = Label(name, "gradient", CollectionKeys.GRADIENTS, _scope_of(of), of, op.type)
                elif name in losses:
                    label = label._replace(role="loss", collection=CollectionKeys.LOSSES)
                elif is_batch:
                    label = label._replace(role="input", collection=CollectionKeys.INPUTS, op=MODEL)
                elif name in from_batch and name not in from_gradient:
                    role = _role_of(tensor)
                    is_unary = role == "activation" and len(op.inputs) == 1
                    label = label._replace(role=role, of=input_names(tensor)[0] if is_unary else "")
                yield label, tensor


def _role_of(tensor: Any) -> str:
    """Shapes and indices only describe the run, as do constants and an optimizer's arithmetic."""
    if not (tensor.dtype.is_floating or tensor.dtype.is_complex):
        return "metric"
    return "gradient" if _BACKWARD.search(tensor.name) else "activation"
