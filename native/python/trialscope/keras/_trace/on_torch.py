"""A rerun on PyTorch, by that framework's own tracer, with the variables put back for the while."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import torch

from trialscope._trace.dataflow import CannotRerun, Name
from trialscope._trace.facts import Origin, Trace
from trialscope.keras._names import named_layers
from trialscope.keras._trace.snapshot import Copy, Snapshot, copy_variables, names_of
from trialscope.pytorch._trace.conditions import RandomState
from trialscope.pytorch._trace.function import trace_function


def copier(variables: Sequence[Any], to_host: bool) -> Copy:
    """After their values comes the state of PyTorch's generators, which dropout draws from."""
    return lambda: [*copy_variables(variables, to_host), RandomState.capture()]


@contextlib.contextmanager
def _rewound(variables: Sequence[Any], values: Sequence[Any]) -> Iterator[None]:
    tensors = [each.value.detach() for each in variables]
    present = [each.to("cpu", copy=True) for each in tensors]
    try:
        for tensor, value in zip(tensors, values, strict=False):
            tensor.copy_(value)
        yield
    finally:
        for tensor, value in zip(tensors, present, strict=True):
            tensor.copy_(value)


def _run_step(model: Any, snapshot: Snapshot, spoiled: Any) -> list[Any]:
    """As Keras's own does, but it gives the gradients to no parameter, and updates no metric."""
    x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(snapshot.batch)
    is_training, weights = snapshot.is_training, model.trainable_weights
    gradients: Sequence[Any] = ()
    with torch.set_grad_enabled(is_training):
        predictions = model(x, training=is_training) if model._call_has_training_arg else model(x)
        loss = model._compute_loss(x, y, predictions, sample_weight, is_training)
        if is_training and weights and (spoiled is not None or loss.isfinite()):
            scaled = model.optimizer.scale_loss(loss)
            gradients = torch.autograd.grad(scaled, [each.value for each in weights], allow_unused=True)
    if spoiled is None:
        return [loss, *gradients, *keras.tree.flatten(predictions)]
    if gradients:
        with torch.no_grad():
            model.optimizer.apply(list(gradients), weights)
    return [spoiled.value]


def _mark_update(trace: Trace) -> None:
    """It is what follows the backward pass."""
    last = max((at for at, op in enumerate(trace.ops) if op.pass_ == "backward"), default=len(trace.ops))
    for op in trace.ops[last + 1 :]:
        op.pass_ = "update"
    if trace.origin is not None and trace.origin.op is not None:
        trace.origin.pass_ = trace.origin.op.pass_


def _name_variable(origin: Origin, model: Any, snapshot: Snapshot) -> None:
    """The tracer knows it only by PyTorch's name, if at all."""
    names, output = names_of(model), origin.output
    count = output.nan + output.positive_inf + output.negative_inf
    for variable, value in zip(snapshot.variables, snapshot.values, strict=False):
        if list(value.shape) == output.shape and (~value.isfinite()).sum() == count:
            origin.outside, output.tensor = names.get(id(variable), Name("other"))
            return
    origin.outside, output.tensor = Name("other")


def trace(model: Any, snapshot: Snapshot, spoiled: Any) -> Trace:
    method = "train_step" if snapshot.is_training else "test_step"
    if not getattr(type(model), method).__module__.startswith("keras."):
        raise CannotRerun(f"the model has its own {method}, on PyTorch")
    snapshot.earlier_values(model)
    batch = {
        name.tensor or "sample_weight": each for each, name in snapshot.named_batch() if torch.is_tensor(each)
    }
    with _rewound(snapshot.variables, snapshot.values):
        result = trace_function(
            lambda: _run_step(model, snapshot, spoiled),
            model,
            {layer: name for name, layer in named_layers(model)},
            batch,
            snapshot.values[-1],
        )
    result.framework = "keras"
    _mark_update(result)
    if result.origin is not None and result.origin.outside not in (None, "batch"):
        _name_variable(result.origin, model, snapshot)
    return result
