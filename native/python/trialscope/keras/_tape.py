"""A tf.GradientTape whose use is a step, in eager code or in a tf.function."""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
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


@dataclass
class _Step:
    """What the tapes that are open together share."""

    is_saved: Any = False  # in a graph, a tensor
    taps: Taps | None = None
    seen: dict[str, Any] = field(default_factory=dict)
    unique: Unique = field(default_factory=Unique)
    paths: dict[int, str] = field(default_factory=dict)  # of the variables that the model lacks, by id


class Tape:
    def __init__(
        self,
        tape: Any,
        recording: Recording,
        taps: Taps | None,
        open_steps: dict[object, _Step],
        begin: Callable[[], bool],
        state: Callable[[], Items],
        record: Callable[[Items], None],
    ) -> None:
        """`begin` begins a step and says whether it is saved, and `state` gives the optimizer's variables."""
        self._wrapped, self._recording, self._taps = tape, recording, taps
        self._begin, self._state, self._record = begin, state, record
        self._stack = contextlib.ExitStack()
        self._open_steps, self._step, self._loss_name = open_steps, _Step(), "loss"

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
        if self._step.is_saved is not False:
            self._recording.guard(self._deliver)(target, tf.nest.flatten(sources), tf.nest.flatten(gradients))
        return gradients

    def _start(self) -> None:
        if tf.__internal__.get_enclosing_xla_context() is not None:
            self._recording.warn_once("A tape in XLA's code records nothing. Leave out jit_compile=True.")
        elif _is_first_replica():
            place = threading.get_ident(), tf.compat.v1.get_default_graph()
            if place not in self._open_steps:
                self._open_steps[place] = self._new_step()
                self._stack.callback(self._open_steps.pop, place)
            self._step = self._open_steps[place]
            self._loss_name = self._step.unique("loss")

    def _new_step(self) -> _Step:
        is_eager = tf.executing_eagerly()
        step = _Step(
            self._begin() if is_eager else tf.numpy_function(lambda: np.bool_(self._begin()), [], tf.bool),
            self._taps,
        )
        if step.is_saved is not False and step.taps is not None:
            self._stack.enter_context(step.taps.installed())
            step.seen = self._stack.enter_context(step.taps.seeing())
        return step

    def _items(self, target: Any, sources: list[Any], gradients: list[Any]) -> Items:
        step = self._step
        known = named_weights(step.taps.model) if step.taps is not None else {}
        weights, backward = [], []
        for source, gradient in zip(sources, gradients, strict=True):
            if hasattr(source, "assign"):
                if id(source) not in known and id(source) not in step.paths:
                    step.paths[id(source)] = step.unique(path_of(source))
                module, path, _ = known.get(id(source)) or (
                    path_of(source).rpartition("/")[0],
                    step.paths[id(source)],
                    None,
                )
                weights.append((weight_label(f"weights/{path}:0", module, path), source))
                backward += [] if gradient is None else [(gradient_label(module, path), gradient)]
        forward = step.taps.in_order(step.seen) if step.taps is not None else []
        loss = (
            [(Label(self._loss_name, "loss", CollectionKeys.LOSSES), target)] if tf.is_tensor(target) else []
        )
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

        tf.cond(tf.reshape(self._step.is_saved, []), send, lambda: None)
