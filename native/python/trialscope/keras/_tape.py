"""A tf.GradientTape whose use is a step, in eager code or in a tf.function."""

import contextlib
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import tensorflow as tf

from trialscope._recording import Recording
from trialscope.core._array_hook import Label
from trialscope.core.collection import CollectionKeys
from trialscope.keras._names import Unique, gradient_label, named_weights, path_of, weight_label
from trialscope.keras._taps import Taps

Items = list[tuple[Label, Any]]


def _is_first_replica() -> bool:
    replica = tf.distribute.get_replica_context()
    return replica is None or not tf.get_static_value(replica.replica_id_in_sync_group)


class Tape:
    def __init__(
        self,
        tape: Any,
        recording: Recording,
        taps: Taps | None,
        begin: Callable[[], bool],
        state: Callable[[], Items],
        record: Callable[[Items], None],
    ) -> None:
        """`begin` begins a step and says whether it is saved, and `state` gives the optimizer's variables."""
        self._wrapped, self._recording, self._taps = tape, recording, taps
        self._begin, self._state, self._record = begin, state, record
        self._stack = contextlib.ExitStack()
        self._seen: dict[str, Any] = {}
        self._is_saved: Any = False  # in a graph, a tensor

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapped, name)

    @tf.autograph.experimental.do_not_convert
    def __enter__(self) -> Self:
        self._recording.guard(self._start)()
        self._wrapped.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()
        self._wrapped.__exit__(*exception)

    @tf.autograph.experimental.do_not_convert
    def gradient(self, target: Any, sources: Any, *args: Any, **kwargs: Any) -> Any:
        gradients = self._wrapped.gradient(target, sources, *args, **kwargs)
        if self._is_saved is not False:
            self._recording.guard(self._deliver)(target, tf.nest.flatten(sources), tf.nest.flatten(gradients))
        return gradients

    def _start(self) -> None:
        if tf.__internal__.get_enclosing_xla_context() is not None:
            self._recording.warn_once("A tape in XLA's code records nothing. Leave out jit_compile=True.")
        elif _is_first_replica():
            is_eager = tf.executing_eagerly()
            self._is_saved = (
                self._begin() if is_eager else tf.numpy_function(lambda: np.bool_(self._begin()), [], tf.bool)
            )
        if self._is_saved is not False and self._taps is not None:
            self._stack.enter_context(self._taps.installed())
            self._seen = self._stack.enter_context(self._taps.seeing())

    def _items(self, target: Any, sources: list[Any], gradients: list[Any]) -> Items:
        known = named_weights(self._taps.model) if self._taps is not None else {}
        unique = Unique()
        weights, backward = [], []
        for source, gradient in zip(sources, gradients, strict=True):
            if hasattr(source, "assign"):
                module, path, _ = known.get(id(source)) or (
                    path_of(source).rpartition("/")[0],
                    unique(path_of(source)),
                    None,
                )
                weights.append((weight_label(f"weights/{path}:0", module, path), source))
                backward += [] if gradient is None else [(gradient_label(module, path), gradient)]
        forward = self._taps.in_order(self._seen) if self._taps is not None else []
        loss = [(Label("loss", "loss", CollectionKeys.LOSSES), target)] if tf.is_tensor(target) else []
        return [*weights, *self._state(), *forward, *loss, *reversed(backward)]

    def _deliver(self, target: Any, sources: list[Any], gradients: list[Any]) -> None:
        items = self._items(target, sources, gradients)
        if tf.executing_eagerly():
            self._record(items)
            return
        labels = [label for label, _ in items]

        def record(*values: Any) -> None:
            self._record(list(zip(labels, values, strict=True)))

        def send() -> None:
            tf.numpy_function(record, [tf.convert_to_tensor(value) for _, value in items], [])

        tf.cond(tf.reshape(self._is_saved, []), send, lambda: None)
