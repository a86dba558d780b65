"""`trialscope.watch`, for a Keras model."""

import contextlib
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from trialscope import _native
from trialscope._arrays import global_norm, measure_number, non_finite_kinds, to_native
from trialscope._messages import tell
from trialscope._paths import PathLike
from trialscope._recording import add_to_collection
from trialscope._stopping import Stopper
from trialscope._watch_options import Options, logged_values
from trialscope.core._array_hook import Label, is_text, logged_label
from trialscope.core.collection import CollectionKeys as Keys
from trialscope.core.modes import ModeKeys
from trialscope.core.save_config import SaveConfig
from trialscope.keras._detective import Detective, Measured
from trialscope.keras._hook import Items, KerasHook, Logs, scales_loss
from trialscope.keras._joining import with_callback
from trialscope.keras._running_means import RunningMeans
from trialscope.keras._taps import BATCH_LOSS, patched

_GRADIENT_NORM = Label("optimizer/gradient_norm", "gradient_norm", "optimizer")
_LEARNING_RATE = Label("optimizer/lr", "learning_rate", "optimizer")


def _is_layer_input(label: Label) -> bool:
    """Which is mostly another layer's output, and so is kept only as evidence."""
    return label.role == "input" and label.collection == Keys.LAYERS


class Run(KerasHook):
    """Until it is closed, the watched model's `fit` and `evaluate` get this as a callback."""

    def __init__(self, model: Any, out_dir: PathLike, options: Options) -> None:
        self._options = options
        self._stopper: Stopper | None = None
        self._detective, self._means = Detective(), RunningMeans()
        self._is_recorded = self._has_told = False
        self._carried_over: set[str] = set()
        self._patches = contextlib.ExitStack()
        super().__init__(
            out_dir,
            save_config=SaveConfig(save_interval=1),
            include_workers="all",
            resume=options.resume,
            on_error=options.on_error,
            max_bytes=options.max_bytes,
            sync=options.sync,
        )
        self.set_model(model)
        self._recording.guard(self._join)(model)

    def log(self, values: Mapping[str, object] | None = None, /, **named: object) -> None:
        """Records numbers with the latest batch, or outside `fit` and `evaluate` with the next step.

        A name with "loss" in it is a loss. Several values of one name in a step are averaged.
        """
        for name, value in logged_values(self._recording, values, named).items():
            self.record_tensor_value(name, value)

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        super().on_train_batch_end(batch, logs)
        if self._stopper is not None:
            self._stopper.at_update(self.close)

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._means.restart()

    def on_test_begin(self, logs: Logs = None) -> None:
        self._means.restart()

    def __reduce__(self) -> tuple[Any, ...]:
        return KerasHook, (self.out_dir, False, None, True)

    def _join(self, model: Any) -> None:
        for method in ("fit", "evaluate"):
            self._patches.enter_context(
                patched(model, method, with_callback(model, method, self, self._recording))
            )

    def _open(self, resume: bool) -> None:
        self._recording.take_over(self._worker, resume)
        self._position = self._options.starting_position(self._recording)
        if self._options.stop_on:
            self._stopper = Stopper(
                self._options.stop_on, self._recording, self._worker, self._position.next_step
            )
        self.collection_manager.set_num_workers(self._worker.world_size)
        self._recording.open(resume, self.close)

    def _detach(self) -> None:
        self._patches.close()
        super()._detach()

    def _is_due(self) -> bool:
        self._look_ahead()
        self._is_recorded = self._next_mode_step % self._options.every == 0 or self._detective.wants_next_step
        return self._is_recorded

    def _prepare(self, kind: str) -> None:
        super()._prepare(kind)
        if self._is_recorded and kind == "train" and self._wants(_LEARNING_RATE) and self._model.optimizer:
            self._items.append(
                (_LEARNING_RATE, self._framework.snapshot(self._model.optimizer.learning_rate))
            )

    def _may_want(self, collection: str, names: Iterable[str]) -> bool:
        is_left_out = collection != Keys.GRADIENTS and self._options.activations is False
        chosen = [name for name in names if self._options.selection.has(name)]  # so it learns every name
        return not is_left_out and bool(chosen)

    def _wants(self, label: Label) -> bool:
        if label.collection == Keys.OPTIMIZER_VARIABLES:
            return False
        if label.collection in (Keys.LOSSES, Keys.METRICS, "optimizer"):
            return self._options.selection.has_derived(label.name)
        return (
            self._may_want(label.collection or "", [label.name])
            if label.role in ("input", "activation")
            else self._options.selection.has(label.name)
        )

    def _put(self, label: Label, value: object) -> None:
        if self._step_mode is not None and label.name not in self._written:
            array = self._framework.to_array(value)
            if not is_text(array):
                self._put_measurement(label, _native.measure(to_native(array)))

    def _record(self, logs: Mapping[str, Any]) -> None:
        loss = self._means.batch_loss(self.model) if "loss" in logs else None
        if loss is not None and all(label != BATCH_LOSS for label, _ in self._items):
            self._items.append((BATCH_LOSS, loss))
        self._carried_over = self._means.carried_over(logs)
        super()._record(logs)

    def _record_validation(self, logs: Mapping[str, Any]) -> None:
        for name, value in logs.items():
            if name.startswith("val_") and self._wants(label := logged_label(name)):
                self._put(label, value)

    def _measure(self, items: Items) -> Measured:
        arrays = (
            (label, self._framework.to_array(value))
            for label, value in items
            if self._wants(label) and not _is_layer_input(label)
        )
        return {label: _native.measure(to_native(array)) for label, array in arrays if not is_text(array)}

    def _write_step(self, items: Items) -> None:
        measured = self._measure(items)
        is_training = self.mode in (ModeKeys.TRAIN, ModeKeys.GLOBAL)
        own = {label: figures for label, figures in measured.items() if label.name not in self._carried_over}
        is_scaled = scales_loss(getattr(self._model, "optimizer", None))
        origin = self._detective.examine(own, is_training, self._is_recorded, is_scaled)
        # A mean stays NaN until the epoch ends, which would make a run that has recovered look ruined.
        measured = measured if self._detective.is_in_fault(is_training) else own
        evidence = self._evidence(origin, items) if origin is not None and self._is_recorded else {}
        for label, _ in items:
            if label in evidence:
                self._written.add(label.name)
                self._emit(
                    self._recording.writer.write_value,
                    label.name,
                    to_native(evidence[label]),
                    label.role,
                    label.module,
                    label.collection,
                )
            elif label in measured:
                self._put_measurement(label, measured[label])
        gradients = [figures for label, figures in measured.items() if label.role == "gradient"]
        if gradients and self._wants(_GRADIENT_NORM):
            self._put_measurement(_GRADIENT_NORM, measure_number(global_norm(gradients)))
            self._options.selection.warn_of_idle_patterns()
        if origin is not None:
            self._tell_of(origin, measured[origin], [label.name for label in evidence])
            self._note_fault()
        self._publish_if_faulty()

    def _evidence(self, origin: Label, items: Items) -> dict[Label, Any]:
        """The failing layer's tensors and the batch, the smallest first."""
        wanted = [
            (label, self._framework.to_array(value))
            for label, value in items
            if label == origin
            or label.collection in (Keys.INPUTS, Keys.OUTPUTS)
            or label.module == origin.module != ""
        ]
        evidence, bytes_left = {}, self._options.evidence_bytes
        for label, array in sorted(wanted, key=lambda each: each[1].nbytes):
            bytes_left -= array.nbytes
            if bytes_left >= 0:
                evidence[label] = array
        return evidence

    def _tell_of(self, origin: Label, figures: _native.Measurement, stored: list[str]) -> None:
        stored = stored if self._recording.writer.stores_values() else []
        add_to_collection(self._recording.writer, "evidence", stored)
        kept = (
            f"Tensors stored as evidence: {len(stored)}."
            if self._is_recorded
            else "That step has only its losses and metrics, since `every` left it out."
        )
        message = (
            f"{'another' if self._has_told else 'first'} {non_finite_kinds(figures)} at {self.mode.name} "
            f"step {self._next_mode_step - 1}, in {origin.name}. {kept} "
            f"Open with: trialscope view {shlex.quote(self.out_dir)}"
        )
        self._has_told = True
        tell(message)
        if self._stopper is not None:
            self._stopper.note_evidence(self._position.next_step - 1, message)
