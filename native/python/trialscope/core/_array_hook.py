"""What the hooks share whose frameworks hand over their tensors as numpy's arrays."""

import os
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from trialscope import _native
from trialscope._arrays import Array, Reading, as_array, to_native
from trialscope._native import is_named_as_loss
from trialscope._recording import Worker
from trialscope._schedule import Plan
from trialscope.core.collection import CollectionKeys
from trialscope.core.hook import BaseHook, Framework
from trialscope.exceptions import SMDebugTypeError

# Of a run of faulty steps. The first may be harmless, and the rest only repeat.
_MOST_HURRIED_STEPS = 3
_ROLES_THAT_FAIL = ("loss", "gradient", "weight", "bias")


class Label(NamedTuple):
    name: str
    role: str
    collection: str | None = None  # the built-in one that it belongs to, whatever its name
    module: str = ""


def parameter_label(name: str, is_bias: bool, module: str) -> Label:
    if is_bias:
        return Label(name, "bias", CollectionKeys.BIASES, module)
    return Label(name, "weight", CollectionKeys.WEIGHTS, module)


def logged_label(name: str) -> Label:
    if is_named_as_loss(name):
        return Label(name, "loss", CollectionKeys.LOSSES)
    return Label(name, "metric", CollectionKeys.METRICS)


def horovod_worker() -> Worker:
    """From Horovod, if it has started; or else from what its launcher sets."""
    for module in ("horovod.tensorflow", "horovod.mxnet"):
        horovod = sys.modules.get(module)
        if horovod is not None and horovod.is_initialized():
            return Worker(horovod.rank(), horovod.size())
    return Worker(int(os.environ.get("HOROVOD_RANK", 0)), int(os.environ.get("HOROVOD_SIZE", 1)))


def is_text(array: Array) -> bool:
    return array.dtype.kind in "USOT"


class ArrayFramework(Framework):
    def to_array(self, value: object) -> Array:
        return as_array(value)

    def worker(self) -> Worker:
        return horovod_worker()

    def snapshot(self, value: object) -> Array:
        try:
            array = self.to_array(value).copy()
        except RuntimeError:
            raise SMDebugTypeError("It has no value yet. Pass it from outside the compiled code.") from None
        to_native(array)
        return array

    def reduce(self, value: Array, reduction: str) -> Array:
        dtype = np.float32 if value.dtype == np.float32 else np.float64
        with np.errstate(over="ignore"):
            return np.array([_native.reduce(to_native(value), reduction)], dtype)

    def export(self, value: Array, deliver: Callable[[object], None]) -> None:
        deliver(to_native(value))

    def measure(self, value: Array, reading: Reading) -> None:
        reading.measurement = _native.measure(to_native(value))

    def settle(self) -> None:
        pass


class ArrayHook(BaseHook):
    """These run under the recording's guard, once `_look_ahead` or `_begin_step` has chosen the step."""

    _framework: ArrayFramework

    def _attach(self) -> None:
        self._writes: list[tuple[str, tuple[Any, ...]]] = []  # the open step's calls of the writer
        self._has_unpublished_fault = self._has_fault = False
        self._faulty_steps = 0  # in a row

    def _plan_of(self, label: Label) -> Plan | None:
        if self._schedule is None or not self._schedule.is_due:
            return None
        if label.collection is not None:
            self.get_collection(label.collection).add_tensor_name(label.name)
        return self._schedule.plan(label.name)

    def _wants(self, label: Label) -> bool:
        return self._plan_of(label) is not None

    def _may_want(self, collection: str, names: Iterable[str]) -> bool:
        return self._schedule is not None and self._schedule.may_want(collection, names)

    def _put(self, label: Label, value: object) -> None:
        plan = self._plan_of(label)
        if plan is not None:
            array = self._framework.to_array(value)
            if is_text(array):
                plan = Plan(True, False, (), False, None)
            self._save(label.name, array, plan, label.role, label.module)
            if (
                label.role in ("loss", "gradient")
                and array.dtype.kind == "f"
                and not np.isfinite(array).all()
            ):
                self._note_fault()

    def _put_measurement(self, label: Label, measurement: _native.Measurement) -> None:
        self._written.add(label.name)
        write = self._recording.writer.write_measurement
        self._emit(write, label.name, measurement, label.role, label.module, label.collection)
        if label.role in _ROLES_THAT_FAIL and not measurement.is_finite:
            self._note_fault()

    def _emit(self, write: Callable[..., None], *arguments: object) -> None:
        write(*arguments)
        self._writes.append((write.__name__, arguments))

    def _note_fault(self) -> None:
        self._has_unpublished_fault = self._has_fault = True

    def _publish_if_faulty(self) -> None:
        """A job is often killed just after a NaN. So the step is written now, and again once it is whole."""
        if (
            self._has_unpublished_fault
            and self._faulty_steps < _MOST_HURRIED_STEPS
            and self._step_mode is not None
        ):
            self._has_unpublished_fault = False
            writer, position, mode = self._recording.writer, self._position, self._step_mode
            self._export_collections()
            writer.end_step()
            writer.flush()
            writer.revise_step(position.next_step - 1, mode.value, position.next_in_mode[mode] - 1)
            for method, arguments in self._writes:
                getattr(writer, method)(*arguments)

    def _end_step(self, is_last: bool = False) -> None:
        if self._step_mode is not None and self._written:
            self._faulty_steps = self._faulty_steps + 1 if self._has_fault else 0
        super()._end_step(is_last)
        self._writes, self._has_unpublished_fault, self._has_fault = [], False, False

    def _pause(self) -> None:
        """When the framework hands control back, so that the script can read what it has recorded."""
        self._end_step()
        self._warn_if_idle()
        self._recording.writer.flush()
