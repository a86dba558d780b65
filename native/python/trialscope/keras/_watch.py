"""The watcher's adapter for Keras, which gives it each batch as a whole step."""

import contextlib
import itertools
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import keras

from trialscope._paths import PathLike
from trialscope._recorder.labels import Label, logged_label
from trialscope._recorder.workers import tensorflow_worker
from trialscope._settings.job import Setup
from trialscope._values import is_disabled
from trialscope._watcher import supervision
from trialscope._watcher.entries import Entry
from trialscope._watcher.faults import ReportLimits
from trialscope._watcher.held import HeldTensor
from trialscope._watcher.options import Options
from trialscope._watcher.run import BaseRun
from trialscope._watcher.watcher import Watcher
from trialscope.keras._batch import BatchCallback, BatchTensors, Items, Logs, scales_loss, synced
from trialscope.keras._configured import chosen_seed, describe_optimizer
from trialscope.keras._fit_callback import with_callback
from trialscope.keras._running_means import RunningMeans
from trialscope.keras._taps import BATCH_LOSS, patched
from trialscope.keras._tensors import measure_all, to_array
from trialscope.keras._trace.meter import KerasMeter
from trialscope.keras._trace.snapshot import copy_variables
from trialscope.modes import ModeKeys

_REPORTS = ReportLimits(harmless=3, total=11)
_STATE_ROLES = ("buffer", "optimizer_state")
_VARIABLE_ROLES = ("weight", "bias", "learning_rate", *_STATE_ROLES)
_LEARNING_RATE = Label("optimizer/lr", "learning_rate", "optimizer")


def _measured(label: Label, value: object) -> Entry:
    """A text has no measurement."""
    return Entry(label, *measure_all([value]))


class _HeldKerasTensor(HeldTensor):
    """It comes to the host only if it is wanted as evidence."""

    def __init__(self, label: Label, tensor: object) -> None:
        self.label, self.tensor = label, tensor

    @cached_property
    def size(self) -> int:  # type: ignore[override]
        return to_array(self.tensor).nbytes

    def copy_to_host(self) -> HeldTensor:
        return HeldTensor(self.label, to_array(self.tensor).copy())


class Run(BaseRun, BatchCallback):
    """Until it is closed, the watched model's `fit` and `evaluate` get this as a callback."""

    def __init__(self, model: Any, out_dir: PathLike | None, options: Options) -> None:
        worker = tensorflow_worker()
        folder = supervision.current.choose_folder(out_dir, options, worker, lambda: None)
        BaseRun.__init__(self, folder, options)
        keras.callbacks.Callback.__init__(self)
        self.set_model(model)
        self._batch, self._means = BatchTensors(self._recording), RunningMeans()
        self._mode, self._patches = ModeKeys.GLOBAL, contextlib.ExitStack()
        self._meter = KerasMeter(model, self._recording)
        self._sound: set[Label] = set()  # of the state, when it was last measured
        self._verdicts: dict[Label, bool] = {}
        if worker.rank >= 0 and not is_disabled():
            setup = Setup(self._optimizers, describe_optimizer, chosen_seed)
            self._open(worker, self._meter, (), _REPORTS, setup=setup)
            self._recording.guard(self._attach)(model)
            supervision.current.on_open(self, model)

    def log(self, values: Mapping[str, object] | None = None, /, **named: object) -> None:
        """Records numbers with the latest batch, or outside `fit` and `evaluate` with the next step.

        A name with "loss" in it is a loss. In a step, numbers of one name are averaged, and tensors are
        measured as one.
        """
        self._recording.guard(self._log_each)(values, named)

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        super().on_train_batch_end(batch, logs)
        try:
            if self._stopper is not None:
                self._stopper.at_update(self.close)
            supervision.current.after_whole_step()
        except BaseException:
            synced(self._model)
            raise

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._recording.guard(self._recording.note_settings)()  # before a callback sets the epoch's rate
        self.on_test_begin()

    def on_test_begin(self, logs: Logs = None) -> None:
        if self._watcher is not None:
            self._means.restart()
            self._meter.forget_variables()

    def _optimizers(self) -> list[Any]:
        optimizer = getattr(self._model, "optimizer", None)
        return [] if optimizer is None else [optimizer]

    def _attach(self, model: Any) -> None:
        for method in ("fit", "evaluate"):
            self._patches.enter_context(
                patched(model, method, with_callback(getattr(model, method), method, self, self._recording))
            )

    def _detach(self) -> None:
        self._patches.close()
        self._batch.release()
        self._meter.release()

    def _log_value(self, watcher: Watcher, name: str, value: Any) -> bool:
        try:
            entry = _measured(logged_label(name), value)
        except (TypeError, ValueError, RuntimeError, OverflowError):
            return False
        if entry.is_delivered:
            watcher.whole_steps.on_log(entry)
        return entry.is_delivered

    def _may_want(self, collection: str, names: list[str]) -> bool:
        selection = self._options.selection
        chosen = names if selection.has_all else [*filter(selection.has, names)]  # so it learns every name
        return bool(chosen) and (collection == "gradients" or self._options.activations is not False)

    def _wants(self, label: Label) -> bool:
        verdict = self._verdicts.get(label)
        return self._verdicts.setdefault(label, self._judge(label)) if verdict is None else verdict

    def _judge(self, label: Label) -> bool:
        if label.collection in ("losses", "metrics", "optimizer"):
            return self._options.selection.has_derived(label.name)
        if label.role not in ("input", "activation"):
            return self._options.selection.has(label.name)
        # A layer's input is mostly another's output, and so is kept only as evidence.
        is_layer_input = label.role == "input" and label.collection == "layers"
        return self._may_want(label.collection or "", [label.name]) and not is_layer_input

    def _begin_batch(self, mode: ModeKeys) -> None:
        self._mode, self._batch.items = mode, []
        if self._watcher is None:
            return
        is_measured = self._watcher.whole_steps.before_step(mode)
        if is_measured:
            self._begin_measuring(mode)
        elif self._means.is_behind:
            self._means.catch_up(self.model)
        if self._options.trace:
            self._meter.keep_next_batch(mode, is_measured)

    def _begin_measuring(self, mode: ModeKeys) -> None:
        model = self._model if hasattr(self._model, "state_sync") else self.model  # which would sync it
        inventory, is_training = self._batch.inventory_of(model), mode is ModeKeys.TRAIN
        state = inventory.weight_items + (inventory.optimizer_state if is_training else [])
        self._batch.items = self._before_step(state, mode)
        self._batch.tap_next_step(inventory, mode, self._may_want)
        if is_training and self._wants(_LEARNING_RATE) and model.optimizer:
            self._batch.items.append((_LEARNING_RATE, self._learning_rate(model)))

    def _learning_rate(self, model: Any) -> Any:
        """Its variable, if the snapshot is going to have that."""
        rate = getattr(getattr(model.optimizer, "inner_optimizer", model.optimizer), "_learning_rate", None)
        if id(rate) in self._meter.will_keep(ModeKeys.TRAIN):
            return rate
        return to_array(synced(model).optimizer.learning_rate).copy()

    def _before_step(self, state: Items, mode: ModeKeys) -> Items:
        """With a copy in each variable's place, unless the snapshot for a rerun is going to have one."""
        wanted, kept = [each for each in state if self._wants(each[0])], self._meter.will_keep(mode)
        others = [variable for _, variable in wanted if id(variable) not in kept]
        if not others:
            return wanted
        synced(self._model)
        copies = dict(zip(map(id, others), copy_variables(others), strict=True))
        return [(label, copies.get(id(variable), variable)) for label, variable in wanted]

    def _take_items(self, logs: Mapping[str, Any]) -> Items:
        if any(label == BATCH_LOSS for label, _ in self._batch.items):
            self._means.is_behind = True
        elif "loss" in logs and (loss := self._means.batch_loss(self.model)) is not None:
            self._batch.items.append((BATCH_LOSS, loss))
        kept = self._meter.kept_values()
        return [
            (label, kept.get(id(value), value))
            for label, value in self._batch.take(logs)
            if id(value) in kept or label.role not in _VARIABLE_ROLES or not isinstance(value, keras.Variable)
        ]

    def _end_batch(self, logs: Mapping[str, Any]) -> None:
        items = self._take_items(logs)
        wanted = [self._wants(label) for label, _ in items]
        measurements = iter(measure_all([value for _, value in itertools.compress(items, wanted)]))
        tensors: dict[Entry, HeldTensor] = {
            Entry(label, next(measurements) if is_wanted else None): _HeldKerasTensor(label, value)
            for (label, value), is_wanted in zip(items, wanted, strict=True)
        }
        is_scaled = scales_loss(getattr(self._model, "optimizer", None))
        if self._watcher is not None:
            stale = self._means.carried_over(logs)
            self._watcher.whole_steps.on_step(
                self._mode, tensors, stale, is_scaled, self._newly_spoiled(tensors)
            )

    def _newly_spoiled(self, entries: Iterable[Entry]) -> list[Label]:
        """An infinity that a buffer has had from the first is a mask, or where a running minimum starts."""
        state = [each for each in entries if each.label.role in _STATE_ROLES and each.is_delivered]
        spoiled = [
            each.label for each in state if not each.measurement.is_finite and each.label in self._sound
        ]
        self._sound.update(each.label for each in state if each.measurement.is_finite)
        self._sound.difference_update(spoiled)
        return spoiled

    def _record_validation(self, means: Items) -> None:
        for label, value in means:
            if self._watcher is not None and self._wants(label):
                self._watcher.whole_steps.on_summary(_measured(label, value))

    def _pause(self) -> None:
        self._write_out()
        self._batch.pause()
        self._meter.release()
