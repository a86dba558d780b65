"""Keeps what it takes to run the latest batch again, and the training batch before it."""

import importlib
from collections.abc import Callable, Container
from typing import Any

import keras

from trialscope._recorder.labels import Label
from trialscope._recorder.recording import Recording
from trialscope._trace.dataflow import CannotRerun, Name
from trialscope._trace.explaining import STATE_KINDS, attempt, kind_of, of_step_before, spoiled_state
from trialscope._trace.facts import Trace
from trialscope._watcher.meter import Meter
from trialscope._watcher.step import Fault, Step
from trialscope.keras._names import optimizers_of
from trialscope.keras._tensors import BACKENDS, MOST_DEVICE_BYTES, size_of
from trialscope.keras._trace.snapshot import Copy, Snapshot, names_of, state_of
from trialscope.modes import ModeKeys

_MOST_HOST_BYTES = 2**31  # of one snapshot


def _backend() -> Any:
    return importlib.import_module(f"trialscope.keras._trace.on_{keras.backend.backend()}")


def _obstacle(model: Any) -> str | None:
    if keras.backend.backend() not in BACKENDS:
        return f"the back end is {keras.backend.backend()}"
    if getattr(model, "steps_per_execution", 1) != 1:
        return "steps_per_execution runs several batches as one"
    spreaders = (getattr(model, name, None) for name in ("_distribute_strategy", "ddp_model"))
    if any(each is not None for each in (keras.distribution.distribution(), *spreaders)):
        return "the model is distributed"
    return None


class _Copier:
    """Of the variables that one kind of batch can change."""

    def __init__(self, variables: list[Any]) -> None:
        self.variables, self._size = variables, size_of(variables)
        self.ids = frozenset(map(id, variables))
        self._is_small = self._size <= MOST_DEVICE_BYTES
        self.copy: Copy = _backend().copier(variables, to_host=not self._is_small)

    def obstacle(self, is_measured: bool) -> str | None:
        if self._is_small:
            return None
        size = f"its variables ({self._size / 2**30:.1f} GiB)"
        if self._size > _MOST_HOST_BYTES:
            return f"{size} are too large to keep"
        return None if is_measured else f"{size} are not kept at a step that `every` leaves out"


class KerasMeter(Meter):
    def __init__(self, model: Any, recording: Recording) -> None:
        self._model, self._recording = model, recording
        self._copiers: dict[bool, _Copier] = {}
        self._latest: Snapshot | None = None
        self._trained_before: Snapshot | None = None
        self._failure: str | None = None
        self._has_latest = False  # of the step that the watcher has

    def release(self) -> None:
        """Between calls of `fit` and `evaluate`, the program may change the model in any way."""
        self._copiers, self._latest, self._trained_before, self._has_latest = {}, None, None, False

    def forget_variables(self) -> None:
        """A `fit` that raises is never said to have ended, and freezing a layer reorders JAX's state."""
        self._copiers = {}

    def will_keep(self, mode: ModeKeys) -> Container[int]:
        """The ids of the variables that are known to be in the next snapshot, if its step is measured."""
        copier = None if mode is ModeKeys.PREDICT else self._copiers.get(mode is ModeKeys.TRAIN)
        if copier is None or self._failure or _obstacle(self._model) or copier.obstacle(is_measured=True):
            return ()
        return copier.ids

    def kept_values(self) -> dict[int, Any]:
        """Of the variables as the latest step found them, by their ids."""
        return self._latest.by_id() if self._latest is not None and self._has_latest else {}

    def keep_next_batch(self, mode: ModeKeys, is_measured: bool) -> None:
        """Stands in for Keras's function until that is called, and takes the batch out of its iterator."""
        self._has_latest = False
        if mode is ModeKeys.PREDICT:
            return
        model, is_training = self._model, mode is ModeKeys.TRAIN
        attribute = "train_function" if is_training else "test_function"
        function = getattr(model, attribute)
        own = getattr(function, "in_place_of", function)

        def once(*arguments: Any) -> Any:
            vars(model)[attribute] = own
            *state, iterator = arguments
            snapshot = Snapshot(is_training, obstacle=self._failure or _obstacle(model))
            if snapshot.obstacle is None:
                snapshot.batch = next(iter(iterator))
                iterator = iter([snapshot.batch]) if state else [snapshot.batch]
            given = [*state, getattr(function, "spares_state", False)] if state else []
            self._recording.guard(self._keep)(snapshot, is_measured, own, given)
            return function(*state, iterator)

        vars(once)["in_place_of"] = own
        vars(model)[attribute] = once

    def trace(self, step: Step, fault: Fault) -> Trace | None:
        """A variable that was spoiled as the step began leads to the training step before it."""
        if self._latest is None or not self._has_latest:
            return None
        if kind_of(fault.origin.label.role) in STATE_KINDS:
            return self.trace_buffer(fault.origin.label)
        trace = self._rerun(self._latest, None)
        spoiled = spoiled_state(trace)
        return trace if spoiled is None else self._trace_spoiler(spoiled, trace)

    def trace_buffer(self, label: Label) -> Trace | None:
        """Or any other variable. A step records them as it found them."""
        return self._trace_spoiler(Name(kind_of(label.role), label.name), None) if self._has_latest else None

    def _trace_spoiler(self, spoiled: Name, otherwise: Trace | None) -> Trace | None:
        if self._trained_before is None:
            return otherwise
        if self._trained_before.is_traced:
            return None  # which has told of the cause
        earlier = self._rerun(self._trained_before, spoiled)
        if earlier.origin is None:
            return otherwise or earlier
        return otherwise if earlier.origin.outside in STATE_KINDS else of_step_before(earlier, spoiled)

    def _keep(self, snapshot: Snapshot, is_measured: bool, own: Callable[..., Any], given: list[Any]) -> None:
        if self._latest is not None and self._latest.is_training:
            self._trained_before = self._latest
        self._latest, self._has_latest = snapshot, True
        if snapshot.obstacle is not None:
            return
        try:
            copier = self._copiers.get(snapshot.is_training) or self._new_copier(snapshot, own)
            snapshot.obstacle = copier.obstacle(is_measured)
            if snapshot.obstacle is None:
                snapshot.variables, snapshot.values = copier.variables, copier.copy(*given)
        except Exception as error:  # such as a full device, which need not end the recording
            snapshot.obstacle = self._failure = f"copying its variables raised {type(error).__name__}"

    def _new_copier(self, snapshot: Snapshot, own: Callable[..., Any]) -> _Copier:
        model, is_training = self._model, snapshot.is_training
        if keras.backend.backend() == "tensorflow" and not self._is_built(is_training):
            _backend().build(model, own, snapshot.batch)
        copier = _Copier(state_of(model, is_training))
        if self._is_built(is_training) or self._trained_before is not None:  # or this step will build more
            self._copiers[is_training] = copier
        return copier

    def _is_built(self, is_training: bool) -> bool:
        return all(each.built for each in (self._model, *(optimizers_of(self._model) if is_training else ())))

    def _rerun(self, snapshot: Snapshot, spoiled: Name | None) -> Trace:
        def rerun() -> Trace:
            if snapshot.obstacle is not None:
                raise CannotRerun(snapshot.obstacle)
            if hasattr(self._model, "state_sync"):  # on JAX the variables are empty within an epoch
                self._model.state_sync()
            names = names_of(self._model)
            variable = next((each for each in snapshot.variables if names.get(id(each)) == spoiled), None)
            if spoiled is not None and variable is None:
                raise CannotRerun(f"{spoiled.tensor} was made during the step before")
            trace: Trace = _backend().trace(self._model, snapshot, variable if spoiled else None)
            return trace

        snapshot.is_traced = True
        return attempt("keras", rerun)
