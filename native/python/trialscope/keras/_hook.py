"""smdebug's Keras hook."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import numpy as np

from trialscope._arrays import Array, as_array
from trialscope._schedule import Plan
from trialscope.core import singleton_utils
from trialscope.core._array_hook import Label, is_text, logged_label
from trialscope.core._tf_hook import TensorFlow, TensorFlowHook
from trialscope.core.collection import CollectionKeys as Keys
from trialscope.core.modes import ModeKeys
from trialscope.exceptions import SMDebugTypeError
from trialscope.keras._names import (
    gradient_label,
    named_layers,
    named_weights,
    optimizer_variables,
    path_of,
    weight_label,
)
from trialscope.keras._steps import TappedStep, obstacle, tapped_step, warn_of_obstacle
from trialscope.keras._taps import LABELS, MODEL_INPUT, PREDICTIONS, Taps
from trialscope.keras._turns import TapeOwner, Turns

Items = list[tuple[Label, Any]]
Logs = Mapping[str, Any] | None

_MODES = {"train": ModeKeys.TRAIN, "test": ModeKeys.EVAL, "predict": ModeKeys.PREDICT}
_AS_SCALAR = Plan(
    saves_value=True, saves_shape=False, reductions=(), is_scalar=True, histogram_collection=None
)
_LOSS_SCALE = Label("optimizer/loss_scale", "loss_scale", Keys.METRICS)


class _Keras(TensorFlow):
    def to_array(self, value: object) -> Array:
        if isinstance(value, keras.Variable):
            value = value.value
        if not keras.ops.is_tensor(value):
            return as_array(value)
        return as_array(np.asarray(keras.ops.convert_to_numpy(value))[()])


def scales_loss(optimizer: object) -> bool:
    return isinstance(optimizer, keras.optimizers.LossScaleOptimizer) or bool(
        getattr(optimizer, "loss_scale_factor", None)
    )


def _combined(values: list[Array]) -> Array:
    """The mean of one name's values in a step. Texts, and tensors of several shapes, are put end to end."""
    if len(values) == 1:
        return values[0]
    if any(map(is_text, values)) or len({each.shape if each.size != 1 else () for each in values}) > 1:
        return np.concatenate([each.ravel() for each in values])
    with np.errstate(invalid="ignore"):
        return np.asarray(np.mean([each.reshape(values[0].shape) for each in values], 0, np.float64))


class _Tapped(NamedTuple):
    made_for: tuple[object, ...]
    taps: Taps
    run: TappedStep


class KerasHook(TensorFlowHook, keras.callbacks.Callback):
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
        value = self._snapshot(tensor_name, tensor_value)
        if value is not None:
            self._recording.guard(self._log)(logged_label(tensor_name), value)

    def set_gradients(self, gradients: object = None, gradients_and_variables: object = None) -> None:
        """It has no effect, as in smdebug under TensorFlow 2: `fit` and `wrap_tape` find them."""

    # Keras's calls

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        self._recording.guard(self._prepare)("train")

    def on_test_batch_begin(self, batch: int, logs: Logs = None) -> None:
        self._recording.guard(self._prepare)("test")

    def on_predict_batch_begin(self, batch: int, logs: Logs = None) -> None:
        self._recording.guard(self._prepare)("predict")

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._recording.guard(self._record)(logs or {})

    def on_test_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._recording.guard(self._record)(logs or {})

    def on_predict_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._recording.guard(self._record)({})

    def on_train_begin(self, logs: Logs = None) -> None:
        self._is_fitting = True

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._recording.guard(self._record_validation)(logs or {})

    def on_train_end(self, logs: Logs = None) -> None:
        self._is_fitting = False
        self._recording.guard(self._pause)()

    def on_test_end(self, logs: Logs = None) -> None:
        if not self._is_fitting:
            self._recording.guard(self._pause)()

    def on_predict_end(self, logs: Logs = None) -> None:
        self.on_test_end()

    # The rest

    def _attach(self) -> None:
        super()._attach()
        keras.callbacks.Callback.__init__(self)
        self._optimizer = None
        self._is_fitting = False
        self._taped_steps: dict[object, Any] = {}
        self._tapped: dict[tuple[str, bool], _Tapped] = {}
        self._items: Items = []  # of the batch that is under way
        self._logged: dict[Label, list[Array]] = {}  # for the open step, or else the next
        self._turns = Turns()
        self._tape_owner = TapeOwner(
            self._begin_taped_step,
            self._turns.player_of,
            self._take_turn,
            lambda: self._other_variables(self._optimizer),
            self._recording.guard(self._write_step),
        )

    def _begin_taped_step(self) -> bool:
        verdicts: list[bool] = []

        def begin() -> None:
            self._begin_step()
            verdicts.append(self._schedule is not None and self._turns.begin_step(self.mode, self._schedule))

        self._recording.guard(begin)()
        return any(verdicts)

    def _take_turn(self, player: int | None) -> bool:
        if self._schedule is not None and self._step_mode is not None:
            self._turns.take_turn(player, self._step_mode, self._schedule)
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
        self._tapped.clear()

    def _other_variables(self, optimizer: Any) -> Items:
        """The optimizer's, and those that the script has put in a collection."""
        items = list(optimizer_variables(optimizer)) if isinstance(optimizer, keras.Optimizer) else []
        names = {id(variable): label.name for label, variable in items}
        weights = named_weights(self._model) if self._model is not None else {}
        names |= {key: f"{module}/weights/{path}:0" for key, (module, path, _) in weights.items()}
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

    def _is_due(self) -> bool:
        return self._look_ahead().is_due

    def _prepare(self, kind: str) -> None:
        """The step itself begins later, since Keras learns only by trying that no batch is left."""
        self.mode, self._items = _MODES[kind], []
        if not self._is_due():
            return
        model = self.model  # which on JAX brings its variables up to date
        optimizer: Any = getattr(model, "optimizer", None) if kind == "train" else None
        weights = named_weights(model).values()
        state = [
            (weight_label(f"{module}/weights/{path}:0", module, path), variable)
            for module, path, variable in weights
        ]
        state += self._other_variables(optimizer)
        self._items = [
            (label, self._framework.snapshot(value)) for label, value in state if self._wants(label)
        ]

        layers = [
            f"{name}/{part}"
            for name, _ in named_layers(model)
            for part in ("inputs", "outputs", "inputs_0", "outputs_0")
        ]
        gradients = [gradient_label(module, path).name for module, path, _ in weights]
        self._given_names.update(layers, gradients)
        inner = {
            Keys.LAYERS: layers,
            Keys.INPUTS: [MODEL_INPUT.name],
            Keys.OUTPUTS: [PREDICTIONS.name, LABELS.name],
        }
        inner |= {Keys.GRADIENTS: gradients} if kind == "train" else {}
        wanted = [collection for collection, names in inner.items() if self._may_want(collection, names)]
        if wanted and (reason := obstacle(model, kind)) is not None:
            warn_of_obstacle(self._recording, reason)
        elif wanted:
            self._tap_next_step(model, kind, wanted)
            if scales_loss(optimizer):
                self._items.append((_LOSS_SCALE, self._framework.snapshot(optimizer.scale_loss(1.0))))

    def _tap_next_step(self, model: Any, kind: str, wanted: list[str]) -> None:
        attribute, takes_layers = f"{kind}_function", Keys.LAYERS in wanted
        own = getattr(model, attribute)
        own = getattr(own, "in_place_of", own)  # if an exception came between the last call and its step
        tapped = self._tapped.get((kind, takes_layers))
        if tapped is None or tapped.made_for != (own, model.built):
            taps = Taps(model, self._recording, takes_layers)
            tapped = self._tapped[kind, takes_layers] = _Tapped(
                (own, model.built), taps, tapped_step(taps, kind, own, self._recording)
            )

        def once(*arguments: Any) -> Any:
            vars(model)[attribute] = own
            result, seen = tapped.run(*arguments)
            if seen is not None:
                self._recording.guard(self._take_seen)(tapped.taps, seen, wanted)
            return result

        vars(once)["in_place_of"] = own
        vars(model)[attribute] = once

    def _take_seen(self, taps: Taps, seen: dict[str, Any], wanted: list[str]) -> None:
        self._items += (items := taps.in_order(seen))
        if Keys.GRADIENTS in wanted and all(label.role != "gradient" for label, _ in items):
            self._recording.warn_once(
                "Gradients are not recorded: the step gave none to an optimizer that the model has."
            )

    def _record(self, logs: Mapping[str, Any]) -> None:
        self._begin_step()
        items, self._items = self._items, []
        scale = dict(items).get(_LOSS_SCALE)
        logged = [(logged_label(name), value) for name, value in logs.items()]
        gradients = [
            (label, value if scale is None else self._framework.to_array(value) / scale)
            for label, value in items
            if label.role == "gradient"
        ]
        self._write_step([*(each for each in items if each[0].role != "gradient"), *logged, *gradients])

    def _write_step(self, items: Items) -> None:
        for label, value in items:
            self._put(label, value)
        self._save_custom_tensors()
        self._publish_if_faulty()

    def _record_validation(self, logs: Mapping[str, Any]) -> None:
        """With the epoch's last step, whether or not that is due."""
        for name, value in logs.items() if self._step_mode is not None else ():
            if name.startswith("val_") and self._schedule is not None:
                label = logged_label(name)
                self.get_collection(label.collection or Keys.METRICS).add_tensor_name(name)
                self._schedule.has_new_members = True
                self._save(name, self._framework.to_array(value), _AS_SCALAR, label.role, "")


get_hook = singleton_utils.hook_getter(KerasHook)
