"""smdebug's Keras hook."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from trialscope._arrays import Array, is_text
from trialscope._recorder.labels import Label, logged_label
from trialscope.core import singleton_utils
from trialscope.core._schedule import SaveActions
from trialscope.core._tf_hook import TensorFlow, TensorFlowHook
from trialscope.core.collection import CollectionKeys as Keys
from trialscope.exceptions import SMDebugTypeError
from trialscope.keras._batch import BatchCallback, BatchTensors, Items
from trialscope.keras._names import named_weights, optimizer_variables, path_of
from trialscope.keras._tape_schedule import TapeOwner, TapeSchedule
from trialscope.keras._taps import Taps
from trialscope.keras._tensors import to_array
from trialscope.modes import ModeKeys

_AS_SCALAR = SaveActions(
    saves_value=True, saves_shape=False, reductions=(), is_scalar=True, histogram_collection=None
)


class _Keras(TensorFlow):
    def to_array(self, value: object) -> Array:
        return to_array(value)


def _combined(values: list[Array]) -> Array:
    """The mean of one name's values in a step. Texts, and tensors of several shapes, are put end to end."""
    if len(values) == 1:
        return values[0]
    if any(map(is_text, values)) or len({each.shape if each.size != 1 else () for each in values}) > 1:
        return np.concatenate([each.ravel() for each in values])
    with np.errstate(invalid="ignore"):
        return np.asarray(np.mean([each.reshape(values[0].shape) for each in values], 0, np.float64))


class KerasHook(TensorFlowHook, BatchCallback):
    """A callback for `fit`, `evaluate` and `predict`, each of whose batches is a step."""

    _framework_type = _Keras
    _optimizer: Any

    def register_model(self, model: Any) -> None:
        """For a loop with `wrap_tape`, to have its layers' inputs and outputs too."""
        if not isinstance(model, keras.Model):
            raise SMDebugTypeError(f"A Keras 3 model is needed, and this is {type(model).__name__}.")
        self.set_model(model)

    def wrap_optimizer(self, optimizer: Any) -> Any:
        """For a loop with `wrap_tape`, to have its variables too. It returns the same optimizer."""
        self._optimizer = optimizer
        return optimizer

    def wrap_tape(self, tape: Any) -> Any:
        """Each use of the tape is a step, with the target, the variables and the gradients of `gradient`.

        Tapes that are open together share one step.
        """
        import tensorflow as tf

        from trialscope.keras._tape import Tape

        if not isinstance(tape, tf.GradientTape | Tape):
            raise SMDebugTypeError(f"A tf.GradientTape is needed, and this is {type(tape).__name__}.")
        if isinstance(tape, Tape) or not self._recording.is_on:
            return tape
        taps = None if self._model is None else Taps(self._model, self._recording, takes_layers=True)

        return Tape(tape, self._recording, taps, self._taped_steps, self._tape_owner)

    def record_tensor_value(self, tensor_name: str, tensor_value: object) -> None:
        """Saves a metric, or a loss if that is in its name, with this step; between steps, with the next.

        Several values of one name in a step are averaged.
        """
        value = self._copy_of(tensor_name, tensor_value)
        if value is not None:
            self._recording.guard(self._log)(logged_label(tensor_name), value)

    def set_gradients(self, gradients: object = None, gradients_and_variables: object = None) -> None:
        """It has no effect, as in smdebug under TensorFlow 2: `fit` and `wrap_tape` find them."""

    def _attach(self) -> None:
        super()._attach()
        keras.callbacks.Callback.__init__(self)
        self._optimizer = None
        self._taped_steps: dict[object, Any] = {}
        self._batch = BatchTensors(self._recording)
        self._logged: dict[Label, list[Array]] = {}  # for the open step, or else the next
        self._tapes = TapeSchedule()
        self._tape_owner = TapeOwner(
            self._begin_taped_step,
            self._tapes.group_of,
            self._is_tape_saved,
            lambda: self._other_variables(self._optimizer, is_taped=True),
            self._recording.guard(self._write_step),
        )

    def _begin_taped_step(self) -> bool:
        verdicts: list[bool] = []

        def begin() -> None:
            self._begin_step()
            verdicts.append(self._schedule is not None and self._tapes.begin_step(self.mode, self._schedule))

        self._recording.guard(begin)()
        return any(verdicts)

    def _is_tape_saved(self, group: int | None) -> bool:
        if self._schedule is not None and self._step_mode is not None:
            self._tapes.add_owed(group, self._step_mode, self._schedule)
        return self._recording.is_on and self._is_saving

    def _log(self, label: Label, value: Array) -> None:
        self._logged.setdefault(label, []).append(value)

    def _end_step(self, is_last: bool = False) -> None:
        if is_last and self._logged and self._step_mode is None:
            self._begin_step()
        if self._step_mode is not None:
            logged, self._logged = self._logged, {}
            for label, values in logged.items():
                self._put(label, _combined(values))
        super()._end_step(is_last)

    def _detach(self) -> None:
        self._batch.release()

    def _pause(self) -> None:
        super()._pause()
        self._batch.pause()

    def _other_variables(self, optimizer: Any, is_taped: bool = False) -> Items:
        """The optimizer's, and those that the script has put in a collection."""
        weights = named_weights(self._model) if self._model is not None else {}
        is_known = isinstance(optimizer, keras.Optimizer)
        items = list(optimizer_variables(optimizer, weights, is_taped)) if is_known else []
        names = {id(variable): label.name for label, variable in items}
        names |= {key: each.label().name for key, each in weights.items()}
        for collection, member, mode in self._added():
            if not hasattr(member, "assign"):
                self._recording.warn_once(
                    f'"{member.name}" is not a variable, and is not saved. '
                    "For a layer's tensors, use add_keras_layer."
                )
            elif id(member) in names:
                collection.add_tensor_name(names[id(member)])
            elif mode in (None, self.mode):
                items.append((Label(f"{path_of(member)}:0", "", collection.name), member))
        return items

    def _begin_batch(self, mode: ModeKeys) -> None:
        self.mode, self._batch.items = mode, []
        if not self._look_ahead().is_due:
            return
        model = self.model  # which on JAX brings its variables up to date
        inventory = self._batch.inventory_of(model)
        optimizer = getattr(model, "optimizer", None) if mode is ModeKeys.TRAIN else None
        state = inventory.weight_items + self._other_variables(optimizer)
        self._batch.items = [
            (label, self._framework.copy(value)) for label, value in state if self._wants(label)
        ]
        self._batch.tap_next_step(inventory, mode, self._may_want_inner)

    def _may_want_inner(self, collection: str, names: list[str]) -> bool:
        self._given_names.update(names)
        return self._may_want(collection, names)

    def _end_batch(self, logs: Mapping[str, Any]) -> None:
        self._begin_step()
        self._write_step(self._batch.take(logs))

    def _write_step(self, items: Items) -> None:
        for label, value in items:
            self._put(label, value)
        self._save_custom_tensors()
        self._publish_if_faulty()

    def _record_validation(self, means: Items) -> None:
        for label, value in means if self._step_mode is not None else ():
            if self._schedule is not None:
                self.get_collection(label.collection or Keys.METRICS).add_tensor_name(label.name)
                self._schedule.has_new_members = True
                self._save(label, to_array(value), _AS_SCALAR)


get_hook = singleton_utils.hook_getter(KerasHook)
