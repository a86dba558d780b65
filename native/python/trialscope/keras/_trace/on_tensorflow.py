"""A rerun on TensorFlow: the step runs eagerly, and every variable that it touches is then put back."""

import contextlib
import functools
import inspect
import random
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_callbacks
from tensorflow.python.ops.resource_variable_ops import BaseResourceVariable, ResourceVariable

from trialscope._trace.dataflow import Name, Value
from trialscope._trace.explaining import explain
from trialscope._trace.facts import Trace
from trialscope.keras._names import named_layers, optimizers_of
from trialscope.keras._taps import patched
from trialscope.keras._tensors import copies_of
from trialscope.keras._trace.snapshot import Copy, Snapshot, copy_variables, losses_in, names_of
from trialscope.keras._trace.tensorflow_ops import OpWatcher

_OTHER_NUMBERS = "The step draws from tf.random, which gave other numbers when it was run again."


def _own(variable: Any) -> Any:
    """TensorFlow's variable within Keras's."""
    return variable._value


def copier(variables: Sequence[Any], to_host: bool) -> Copy:
    """By one op for all, if they are plain variables on one device."""
    owns = [*map(_own, variables)]
    if any(type(each) is not ResourceVariable for each in owns) or len({each.device for each in owns}) != 1:
        return lambda: copy_variables(variables, to_host)
    handles = [each.handle for each in owns]
    attributes = "N", len(owns), "dtypes", [each.dtype.as_datatype_enum for each in owns]
    return lambda: copies_of(
        execute.execute(b"_ReadVariablesOp", len(owns), handles, attributes, context.context()), to_host
    )


def build(model: Any, function: Callable[..., Any], batch: Any) -> None:
    """Has a graph's step make its variables. It is traced, which it keeps for later, and does not run."""

    def trace() -> None:
        function([batch])

    if not (model.run_eagerly or tf.config.functions_run_eagerly()):
        with contextlib.suppress(Exception):  # Keras's own call raises it again
            tf.function(trace, autograph=False).get_concrete_function()


@contextlib.contextmanager
def _variables_restored(on_first_use: Callable[[Any, Any], None]) -> Iterator[None]:
    """Every op reaches a variable by its handle, so this also finds those that Keras knows nothing of."""
    own, thread = BaseResourceVariable.handle, threading.get_ident()
    before: dict[int, tuple[Any, Any]] = {}

    def handle_of(variable: Any) -> Any:
        handle = own.fget(variable)
        if threading.get_ident() == thread and hasattr(handle, "_id") and handle._id not in before:
            value = tf.raw_ops.ReadVariableOp(resource=handle, dtype=variable.dtype)
            before[handle._id] = handle, value
            on_first_use(handle, value)
        return handle

    BaseResourceVariable.handle = property(handle_of)
    try:
        yield
    finally:
        BaseResourceVariable.handle = own
        for handle, value in before.values():
            tf.raw_ops.AssignVariableOp(resource=handle, value=value)


@contextlib.contextmanager
def _eagerly(watcher: OpWatcher) -> Iterator[None]:
    """With seeds of its own, since an eager random op goes on from its last run with the same seed."""
    state, was_eager = context.context(), tf.config.functions_run_eagerly()
    with (
        patched(state, "_seed", random.SystemRandom().getrandbits(30)),
        patched(state, "_rng", random.Random()),
    ):
        tf.config.run_functions_eagerly(True)
        op_callbacks.add_op_callback(watcher.on_op)
        try:
            yield
        finally:
            op_callbacks.remove_op_callback(watcher.on_op)
            tf.config.run_functions_eagerly(was_eager)


class _Rerun:
    def __init__(self, model: Any, snapshot: Snapshot, watcher: OpWatcher) -> None:
        self._model, self._watcher, self._values = model, watcher, snapshot.earlier_values(model)
        self._variables = [*snapshot.variables, *model.variables]
        self.gradients: list[Value] = []
        self.predictions: list[Value] = []

    def values_of(self, structure: Any) -> list[Value]:
        leaves = (getattr(each, "values", each) for each in keras.tree.flatten(structure))  # of sparse ones
        return [self._watcher.value_of(each) for each in leaves]

    def rewind(self) -> None:
        names = names_of(self._model)
        for variable in self._variables:
            own = _own(variable)
            if id(variable) in self._values:
                own.assign(self._values[id(variable)])
            name = names.get(id(variable), Name("other"))
            self._watcher.variables[own.handle._id] = self._watcher.name(own.read_value(), name)
        for variable in self._model.metrics_variables:  # so that the logs are this batch's own
            variable.assign(tf.zeros(variable.shape, variable.dtype))
            self._watcher.variables[_own(variable).handle._id] = Value(None)

    def patch(self, stack: contextlib.ExitStack) -> None:
        model = self._model
        for name, layer in named_layers(model):
            stack.enter_context(patched(layer, "call", self._around_layer(name, layer.call)))
        for optimizer in optimizers_of(model):
            stack.enter_context(patched(optimizer, "apply", self._around_update(optimizer, optimizer.apply)))
        stack.enter_context(patched(model, "compute_metrics", self._around_metrics(model.compute_metrics)))

    def _around_layer(self, name: str, call: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(call)
        def named(*args: Any, **kwargs: Any) -> Any:
            self._watcher.layers.append(name)
            try:
                return call(*args, **kwargs)
            finally:
                self._watcher.layers.pop()

        return named

    def _around_update(self, optimizer: Any, apply: Callable[..., Any]) -> Callable[..., Any]:
        def update(grads: Any, *args: Any, **kwargs: Any) -> None:
            self.gradients += self.values_of(list(grads))
            # One that was built during the step has no earlier state.
            if optimizer.built and all(id(each) in self._values for each in optimizer.variables):
                self._watcher.is_updating = True
                apply(grads, *args, **kwargs)
                self._watcher.is_updating = False

        return update

    def _around_metrics(self, compute: Callable[..., Any]) -> Callable[..., Any]:
        def metrics(*args: Any, **kwargs: Any) -> Any:
            self.predictions += self.values_of(args[2] if len(args) > 2 else kwargs.get("y_pred"))
            return compute(*args, **kwargs)

        return metrics


def trace(model: Any, snapshot: Snapshot, spoiled: Any) -> Trace:
    watcher = OpWatcher(inspect.currentframe())
    rerun = _Rerun(model, snapshot, watcher)
    batch = keras.tree.map_structure(
        lambda each: None if isinstance(each, tf.experimental.Optional) else each, snapshot.batch
    )
    for tensor, name in snapshot.named_batch():
        if hasattr(tensor, "_id"):
            watcher.name(tensor, name)

    def on_first_use(handle: Any, value: Any) -> None:
        watcher.variables[handle._id] = watcher.name(value, Name("other"))

    with contextlib.ExitStack() as stack:
        stack.enter_context(_variables_restored(on_first_use))
        rerun.rewind()
        rerun.patch(stack)
        stack.enter_context(_eagerly(watcher))
        logs = (model.train_step if snapshot.is_training else model.test_step)(batch)
    harms = [rerun.values_of(losses_in(logs)), rerun.gradients, rerun.predictions]
    if spoiled is not None:
        harms = [[watcher.variables[_own(spoiled).handle._id]]]
    result = explain(watcher.flow, "keras", harms).trace
    result.notes += [_OTHER_NUMBERS] * watcher.has_random_ops
    return result
