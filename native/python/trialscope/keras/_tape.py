"""A tf.GradientTape whose use is a step, in eager code or in a tf.function."""

import contextlib
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from trialscope._recorder.labels import Label
from trialscope._recorder.recording import Recording
from trialscope._typing import Self
from trialscope.keras._names import NamedWeight, Unique, named_weights, path_of
from trialscope.keras._tape_schedule import TapeOwner
from trialscope.keras._taps import Taps

Items = list[tuple[Label, Any]]


def _is_first_replica() -> bool:
    replica = tf.distribute.get_replica_context()
    return replica is None or not tf.get_static_value(replica.replica_id_in_sync_group)


@dataclass
class _Step:
    """What the tapes that are open together share."""

    begun: Any = None  # in a graph, the tensor of the op that begins it
    tapes: int = 0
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
        owner: TapeOwner,
    ) -> None:
        self._wrapped, self._recording, self._taps, self._owner = tape, recording, taps, owner
        self._stack = contextlib.ExitStack()
        self._open_steps, self._step, self._loss_name = open_steps, _Step(), "loss"
        self._target: Any = None  # of the latest call of `gradient`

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
        if self._step.tapes > 0:
            self._recording.guard(self._deliver)(target, sources, gradients)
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
            self._step.tapes += 1
            self._loss_name = self._step.unique("loss")

    def _new_step(self) -> _Step:
        step, begin = _Step(taps=self._taps), self._owner.begin_step
        if not tf.executing_eagerly():
            step.begun = tf.numpy_function(lambda: np.bool_(begin()), [], tf.bool)
        if (step.begun is not None or begin()) and step.taps is not None:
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
                weight = known.get(id(source)) or NamedWeight(
                    source, path_of(source).rpartition("/")[0], step.paths[id(source)]
                )
                weights.append((weight.label(is_taped=True), source))
                backward += [] if gradient is None else [(weight.gradient_label(is_taped=True), gradient)]
        forward = step.taps.in_order(step.seen) if step.taps is not None else []
        loss = [(Label(self._loss_name, "loss", "losses"), target)] if tf.is_tensor(target) else []
        return [*weights, *self._owner.state(), *forward, *loss, *reversed(backward)]

    def _deliver(self, target: Any, nested_sources: Any, nested_gradients: Any) -> None:
        sources, gradients, owner = (
            tf.nest.flatten(nested_sources),
            tf.nest.flatten(nested_gradients),
            self._owner,
        )
        group = owner.group_of(each for each in sources if hasattr(each, "assign"))
        # Two networks' losses must not make one curve.
        if self._step.tapes == 1 and target is not self._target:
            self._loss_name = f"loss_{group}" if group else "loss"
        self._target = target
        if tf.executing_eagerly():
            if owner.is_saved(group):
                owner.record(self._items(target, sources, gradients))
            return
        items = self._items(target, sources, gradients)
        labels = [label for label, _ in items]

        def record(*values: Any) -> None:
            owner.record(list(zip(labels, values, strict=True)))

        def send() -> None:
            tf.numpy_function(record, [tf.convert_to_tensor(value) for _, value in items], [])

        is_saved = tf.numpy_function(lambda _: np.bool_(owner.is_saved(group)), [self._step.begun], tf.bool)
        tf.cond(tf.reshape(is_saved, []), send, lambda: None)
