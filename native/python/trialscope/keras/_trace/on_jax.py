"""A rerun on JAX, where a step is a pure function of the state and the batch."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import keras

from trialscope._trace.dataflow import Name
from trialscope._trace.explaining import explain
from trialscope._trace.facts import Trace
from trialscope.jax._trace.rerun import rerun
from trialscope.keras._names import named_layers
from trialscope.keras._taps import patched
from trialscope.keras._tensors import copies_of
from trialscope.keras._trace.snapshot import Copy, Snapshot, losses_in, names_of

_LAYER = "trialscope.layer:"  # a scope, since Keras's own are not unique


def copier(variables: Sequence[Any], to_host: bool) -> Copy:
    """Within an epoch the variables are empty, and their values are in the state."""

    def copy(state: Any, is_spared: bool) -> Sequence[Any]:
        tensors = [*state[0], *state[1], *state[2]] if len(state) == 4 else list(state[1])
        return tensors if is_spared else copies_of(tensors, to_host)

    return copy


def _in_scope(name: str, call: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        with jax.named_scope(_LAYER + name):
            return call(*args, **kwargs)

    return scoped


def _layer_in(scopes: Sequence[str]) -> str | None:
    return next((each.removeprefix(_LAYER) for each in reversed(scopes) if each.startswith(_LAYER)), None)


def _noting(method: Callable[..., Any], place: int, keyword: str, noted: list[Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        given = keras.tree.flatten(args[place] if len(args) > place else kwargs.get(keyword))
        noted.extend(each for each in given if isinstance(each, jax.Array))
        return method(*args, **kwargs)

    return call


def trace(model: Any, snapshot: Snapshot, spoiled: Any) -> Trace:
    values, names = snapshot.earlier_values(model), names_of(model)
    groups = [model.trainable_variables, model.non_trainable_variables]
    groups += [model.optimizer.variables] if snapshot.is_training else []
    variables = [each for group in groups for each in group]
    batch = snapshot.named_batch()

    def step(tensors: list[Any]) -> list[list[Any]]:
        given = iter(tensors)
        state = [[next(given) for _ in group] for group in groups]
        state.append([jnp.zeros(each.shape, each.dtype) for each in model.metrics_variables])
        data = keras.tree.pack_sequence_as(
            snapshot.batch, [None if each is None else next(given) for each, _ in batch]
        )
        gradients: list[Any] = []
        predictions: list[Any] = []
        with contextlib.ExitStack() as stack:
            for name, layer in named_layers(model):
                stack.enter_context(patched(layer, "call", _in_scope(name, layer.call)))
            noting = _noting(model.compute_metrics, 2, "y_pred", predictions)
            stack.enter_context(patched(model, "compute_metrics", noting))
            if snapshot.is_training:
                noting = _noting(model.optimizer.stateless_apply, 1, "grads", gradients)
                stack.enter_context(patched(model.optimizer, "stateless_apply", noting))
            logs, state = (model.train_step if snapshot.is_training else model.test_step)(tuple(state), data)
        if spoiled is None:
            return [losses_in(logs), gradients, predictions]
        updated = dict(zip(map(id, variables), (each for group in state for each in group), strict=False))
        return [[updated[id(spoiled)]]]

    tensors = [(values.get(id(each), each.value), names.get(id(each), Name("other"))) for each in variables]
    tensors += [each for each in batch if each[0] is not None]
    flow, harms, _ = rerun(step, tensors, _layer_in, (keras.ops, keras.activations))
    return explain(flow, "keras", harms).trace
