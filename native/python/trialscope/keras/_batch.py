"""Gets the tensors of one batch of `fit`, `evaluate` or `predict`, for `watch` and for smdebug's hook."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras

from trialscope._recorder.labels import Label, logged_label
from trialscope._recorder.recording import Recording
from trialscope.keras._names import Inventory
from trialscope.keras._steps import TappedStep, obstacle, spares_state, tapped_step, warn_of_obstacle
from trialscope.keras._taps import LABELS, MODEL_INPUT, PREDICTIONS, Seen, Taps
from trialscope.keras._tensors import backend, to_array
from trialscope.modes import ModeKeys

Items = list[tuple[Label, Any]]
Logs = Mapping[str, Any] | None

_KINDS = {ModeKeys.TRAIN: "train", ModeKeys.EVAL: "test", ModeKeys.PREDICT: "predict"}
_LOSS_SCALE = Label("optimizer/loss_scale", "loss_scale", "metrics")


def _unscaled(gradient: Any, scale: Any) -> Any:
    return gradient / scale.item() if backend().is_on_accelerator(gradient) else to_array(gradient) / scale


def scales_loss(optimizer: object) -> bool:
    return isinstance(optimizer, keras.optimizers.LossScaleOptimizer) or bool(
        getattr(optimizer, "loss_scale_factor", None)
    )


def synced(model: Any) -> Any:
    """On JAX, its variables are empty within an epoch, until this gives them their values back."""
    if hasattr(model, "state_sync"):
        model.state_sync()
    return model


class BatchCallback(keras.callbacks.Callback):
    """Keras's calls, as four that run under the recording's guard."""

    _recording: Recording
    _is_fitting = False

    def _begin_batch(self, mode: ModeKeys) -> None:
        """No batch may follow, since Keras learns only by trying that none is left."""
        raise NotImplementedError

    def _end_batch(self, logs: Mapping[str, Any]) -> None:
        raise NotImplementedError

    def _record_validation(self, means: Items) -> None:
        """With the epoch's last step, whether or not that is due."""
        raise NotImplementedError

    def _pause(self) -> None:
        """Keras hands control back to the script, which may read what has been recorded."""
        raise NotImplementedError

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        self._recording.guard(self._begin_batch)(ModeKeys.TRAIN)

    def on_test_batch_begin(self, batch: int, logs: Logs = None) -> None:
        self._recording.guard(self._begin_batch)(ModeKeys.EVAL)

    def on_predict_batch_begin(self, batch: int, logs: Logs = None) -> None:
        self._recording.guard(self._begin_batch)(ModeKeys.PREDICT)

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._recording.guard(self._end_batch)(logs or {})

    def on_test_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._recording.guard(self._end_batch)(logs or {})

    def on_predict_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._recording.guard(self._end_batch)({})

    def on_train_begin(self, logs: Logs = None) -> None:
        self._is_fitting = True

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        means = [
            (logged_label(name), value) for name, value in (logs or {}).items() if name.startswith("val_")
        ]
        self._recording.guard(self._record_validation)(means)

    def on_train_end(self, logs: Logs = None) -> None:
        self._is_fitting = False
        self._recording.guard(self._pause)()

    def on_test_end(self, logs: Logs = None) -> None:
        if not self._is_fitting:
            self._recording.guard(self._pause)()

    def on_predict_end(self, logs: Logs = None) -> None:
        self.on_test_end()


class _Tapped(NamedTuple):
    made_for: tuple[object, ...]
    taps: Taps
    run: TappedStep
    spares_state: bool


class BatchTensors:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._tapped: dict[tuple[str, bool], _Tapped] = {}
        self._inventory: Inventory | None = None
        self.items: Items = []  # of the batch that is under way

    def inventory_of(self, model: Any) -> Inventory:
        if self._inventory is None or not self._inventory.is_of(model):
            self._inventory = Inventory(model)
        return self._inventory

    def tap_next_step(
        self, inventory: Inventory, mode: ModeKeys, may_want: Callable[[str, list[str]], bool]
    ) -> None:
        """For what lies inside it. `may_want` is asked of each collection, with its possible names."""
        model = inventory.model
        inner = {
            "layers": inventory.layer_tensors,
            "inputs": [MODEL_INPUT.name],
            "outputs": [PREDICTIONS.name, LABELS.name],
            "gradients": inventory.gradients,
        }
        is_training, kind = mode is ModeKeys.TRAIN, _KINDS[mode]
        wanted = [
            each for each in inner if may_want(each, inner[each]) and (is_training or each != "gradients")
        ]
        if wanted and (reason := obstacle(model, kind)) is not None:
            warn_of_obstacle(self._recording, reason)
        elif wanted:
            self._replace_step_once(model, kind, wanted)
            if is_training and scales_loss(getattr(model, "optimizer", None)):
                synced(model)
                self.items.append((_LOSS_SCALE, to_array(model.optimizer.scale_loss(1.0)).copy()))

    def take(self, logs: Mapping[str, Any]) -> Items:
        """All of the batch that has ended, in execution order, with its gradients unscaled."""
        items, self.items = self.items, []
        scale = next((value for label, value in items if label is _LOSS_SCALE), None)
        logged = [(logged_label(name), value) for name, value in logs.items()]
        gradients = [
            (label, value if scale is None else _unscaled(value, scale))
            for label, value in items
            if label.role == "gradient"
        ]
        return [*(each for each in items if each[0].role != "gradient"), *logged, *gradients]

    def pause(self) -> None:
        """Between calls of `fit` and `evaluate`, the program may change the model in any way."""
        self._inventory = None

    def release(self) -> None:
        self.pause()
        self._tapped.clear()

    def _replace_step_once(self, model: Any, kind: str, wanted: list[str]) -> None:
        attribute, takes_layers = f"{kind}_function", "layers" in wanted
        own = getattr(model, attribute)
        own = getattr(own, "in_place_of", own)  # if an exception came between the last call and its step
        tapped = self._tapped.get((kind, takes_layers))
        if tapped is None or tapped.made_for != (own, model.built):
            taps, spares = Taps(model, self._recording, takes_layers), spares_state(model)
            tapped = self._tapped[kind, takes_layers] = _Tapped(
                (own, model.built), taps, tapped_step(taps, kind, own, self._recording, spares), spares
            )

        def once(*arguments: Any) -> Any:
            vars(model)[attribute] = own
            result, seen = tapped.run(*arguments)
            if seen is not None:
                self._recording.guard(self._take_seen)(tapped.taps, seen, wanted)
            return result

        vars(once).update(in_place_of=own, spares_state=tapped.spares_state)
        vars(model)[attribute] = once

    def _take_seen(self, taps: Taps, seen: Seen, wanted: list[str]) -> None:
        items = taps.in_order({name: tensor for names, tensor in seen.items() for name in names})
        self.items += items
        if "gradients" in wanted and all(label.role != "gradient" for label, _ in items):
            self._recording.warn_once(
                "Gradients are not recorded: the step gave none to an optimizer that the model has."
            )
