"""Cuts what a training loop does into steps. Every method runs under the recording's guard.

A step stays open after its update, for what the loop logs then, and is written when the next one begins.
"""

from collections.abc import Callable, Mapping

import torch
from torch import nn
from torch.optim import Optimizer

from trialscope._arrays import measure_number
from trialscope._messages import tell
from trialscope._native import is_named_as_loss
from trialscope._position import Position
from trialscope._recording import Recording, Worker, add_to_collection
from trialscope._watch_options import Options
from trialscope.core.modes import ModeKeys
from trialscope.pytorch._gauge import Gauge
from trialscope.pytorch._names import Inventory
from trialscope.pytorch._taps import Site
from trialscope.pytorch._tensors import plain
from trialscope.pytorch._watch import evidence, holding, report
from trialscope.pytorch._watch.detective import Detective
from trialscope.pytorch._watch.forward import ForwardMeter
from trialscope.pytorch._watch.parameters import ParameterMeter, Scale
from trialscope.pytorch._watch.step import Entry, Evidence, Logged, Pass, Step
from trialscope.pytorch._watch.updates import UpdateMeter, unwrapped_optimizer

_MOST_LOGGED = 256


class Watcher:
    def __init__(
        self,
        model: nn.Module,
        optimizers: list[Optimizer],
        options: Options,
        recording: Recording,
        worker: Worker,
        position: Position,
        on_new_step: Callable[[Inventory], None],
        on_evidence: Callable[[int, str], None],
    ) -> None:
        self._model, self._optimizers, self._options = model, optimizers, options
        self._recording, self._worker, self._position = recording, worker, position
        self._on_new_step, self._on_evidence = on_new_step, on_evidence
        self._gauge = Gauge()
        self._parameters = ParameterMeter(model, self._gauge, options.selection, recording)
        self._detective = Detective(options.evidence_bytes, self._parameters.of_module)
        self._forward = ForwardMeter(self._gauge, options, self._detective.is_suspect)
        self._updates = UpdateMeter(self._gauge, optimizers)
        self._step: Step | None = None
        self._interrupted: Step | None = None  # a training step, during an evaluation in the midst of it
        self._is_aside = False  # a pass with no gradients, between a backward pass and its update
        self._arrived: dict[int, None] = {}  # the parameters whose gradients have, in order
        self._scale: Scale | None = None
        self.has_model_losses = False
        self.has_compiled_call = False

    def note_compiled_call(self) -> None:
        """Traced, and so only stores: torch.compile would guard on anything that it read."""
        self.has_compiled_call = True

    @property
    def is_resting(self) -> bool:
        return self._step is not None and not self._takes_tensors(self._step)

    # The forward pass

    def on_batch(self, batch: object) -> None:
        step = self._begin_pass(is_given=True)
        if self._takes_tensors(step):
            self._forward.measure_inputs(step.current, "batch", batch, "")

    def on_model_call(self, site: Site, args: object, kwargs: object) -> None:
        step = self._begin_pass(is_given=False)
        if self._takes_tensors(step):
            self._forward.measure_inputs(step.current, f"{site.name}_input", (args, kwargs), site.name)

    def on_outputs(self, site: Site, args: object, kwargs: object, output: object) -> list[Entry]:
        self._catch_up()
        step = self._step
        if step is None or step.is_over or step.current.has_backward or step.mode is not self._mode():
            step = self._begin_pass(is_given=False)  # the loop calls the model's parts, and not the model
        if not self._takes_tensors(step) or self._options.activations is False:
            return []
        return self._forward.measure_outputs(step.current, site, (args, kwargs), output)

    def on_model_outputs(
        self, site: Site, args: object, kwargs: Mapping[str, object], output: object
    ) -> None:
        entries = self.on_outputs(site, args, kwargs, output)
        step = self._open_step()
        step.current.model_outputs += entries
        loss = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
        if isinstance(loss, torch.Tensor) and loss.numel() == 1 and (tensor := plain(loss)) is not None:
            self._gauge.measure(tensor, entry := Entry("loss", "loss"))
            self._add(step.model_losses, entry)
            self.has_model_losses = True
            # Hugging Face's Trainer has the model divide by the items of all the step's batches.
            step.sums_model_losses = kwargs.get("num_items_in_batch") is not None

    def on_log(self, name: str, value: torch.Tensor | float) -> None:
        entry = Entry(name, "loss" if is_named_as_loss(name) else "metric")
        if isinstance(value, torch.Tensor):
            self._gauge.measure(value, entry)
        else:
            entry.measurement = measure_number(value)
        self._add(self._open_step().logged.setdefault(name, Logged()), entry)

    def _add(self, logged: Logged, entry: Entry) -> None:
        logged.entries.append(entry)
        if len(logged.entries) > _MOST_LOGGED:
            self._gauge.settle()
            logged.fold()

    # The backward pass

    def on_scale(self, scale: Scale) -> None:
        self._catch_up()
        self._scale = scale

    def on_gradient(self, parameter: torch.Tensor) -> None:
        if not self._arrived:
            self._begin_backward()
        self._arrived[id(parameter)] = None
        holding.release_behind(self._training_step().current, parameter)

    def after_backward(self) -> None:
        """By now DDP has averaged the gradients, and nothing has clipped or unscaled them."""
        if not self._arrived and self._parameters.inventory().shards:
            self._begin_backward()  # FSDP may set them with no hook called
            self._measure_gradients()
        self.collect_gradients()

    def collect_gradients(self) -> None:
        if self._arrived:
            self._measure_gradients()

    # The update

    def before_update(self, optimizer: Optimizer) -> None:
        self.collect_gradients()
        step = self._step_to_update(optimizer)
        if step.is_recorded:
            self._parameters.measure_weights(step)
            self._updates.note_learning_rates(step)
            has = self._options.selection.has_derived
            wanted = [
                each
                for each in self._parameters.inventory().parameters
                if has(f"update_ratio/{each.name}", each.name)
            ]
            self._updates.before(optimizer, wanted)

    def after_update(self, optimizer: Optimizer) -> None:
        step = self._training_step()
        if step.is_recorded:
            self._updates.after(step)
        step.is_over = True
        step.stepped.add(id(optimizer))
        self._parameters.are_measured = False

    def after_scaler_step(self, optimizer: object) -> None:
        if unwrapped_optimizer(optimizer) in self._optimizers:
            step = self._training_step()
            if step.is_recorded:
                self._updates.note_learning_rates(step)
            step.is_over = True

    # Ending

    def write_if_over(self) -> None:
        if self._step is not None and self._step.is_over:
            self._finish_step()

    def finish(self) -> None:
        self._catch_up()
        self.collect_gradients()
        self._finish_step()
        self._step, self._interrupted = self._interrupted, None
        self._finish_step()
        self._options.selection.warn_of_idle_patterns()

    # Finding the step that an event belongs to

    def _mode(self) -> ModeKeys:
        return ModeKeys.TRAIN if self._model.training else ModeKeys.EVAL

    def _takes_tensors(self, step: Step) -> bool:
        return step.is_recorded and step.evidence is None and not self._is_aside

    def _catch_up(self) -> None:
        if self.has_compiled_call:
            self._begin_pass(is_given=False)

    def _open_step(self) -> Step:
        self._catch_up()
        return self._step or self._begin_step(self._mode())

    def _training_step(self) -> Step:
        step = self._open_step()
        if self._interrupted is not None and not step.is_training:
            self._finish_step()
            step = self._begin_step(self._interrupted.mode)
        return step

    def _step_to_update(self, optimizer: Optimizer) -> Step:
        """Several optimizers may step in turn. With a closure, the passes come after this."""
        step = self._training_step()
        if id(optimizer) in step.stepped or (not step.is_training and self._model.training):
            self._finish_step()
            step = self._begin_step(self._mode())
        return step

    def _begin_pass(self, is_given: bool) -> Step:
        """A pass whose batch was given lasts until the next is, or until its backward pass."""
        self.has_compiled_call = False
        self.collect_gradients()
        self._scale = None
        self._is_aside = False
        step, mode = self._step, self._mode()
        if step is not None and not step.is_over and step.mode is mode and self._goes_on(step, is_given):
            return step
        if (
            step is not None
            and step.mode is ModeKeys.TRAIN
            and not step.is_over
            and self._interrupted is None
        ):
            self._interrupted, self._step = step, None
        self._finish_step()
        step = self._begin_step(mode)
        if step.evidence is None:
            step.current = Pass(has_given_batch=is_given, tracks_gradients=torch.is_grad_enabled())
        return step

    def _goes_on(self, step: Step, is_given: bool) -> bool:
        """Whether a new pass belongs to the open step. If so, it replaces or joins the current one."""
        current, tracks_gradients = step.current, torch.is_grad_enabled()
        if not is_given and current.has_given_batch and not current.has_backward:
            return True
        if step.mode is not ModeKeys.TRAIN and not (step.has_backward and tracks_gradients):
            return False  # or it is being trained in eval mode
        if not current.has_backward and any(map(_is_known_not_finite, current.model_outputs)):
            self._examine(step)  # the loop may be dropping that batch
        joins = not is_given and current.tracks_gradients and not current.has_backward
        self._is_aside = current.has_backward and not tracks_gradients
        if not joins and not self._is_aside and step.evidence is None:
            step.current = Pass(has_given_batch=is_given, tracks_gradients=tracks_gradients)
        return True

    def _begin_step(self, mode: ModeKeys) -> Step:
        if self._interrupted is not None and self._interrupted.mode is mode:
            step, self._interrupted = self._interrupted, None
        else:
            number = self._position.next_in_mode[mode]
            self._position.next_in_mode[mode] += 1
            step = Step(mode, number, self._detective.missed is not None or number % self._options.every == 0)
        self._step, self._is_aside = step, False
        self._on_new_step(self._parameters.inventory(looks_again=step.is_recorded))
        if step.is_recorded and (mode is ModeKeys.TRAIN or not self._parameters.are_measured):
            self._parameters.measure_weights(step)
        return step

    def _begin_backward(self) -> None:
        if self._step is not None and self._step.is_over and self._optimizers:
            self._begin_pass(is_given=False)  # its forward pass went unseen
        self._is_aside = False
        step = self._training_step()
        step.has_backward = step.current.has_backward = True
        step.is_over = not self._optimizers

    def _finish_step(self) -> None:
        step, self._step = self._step, None
        if step is None:
            return
        self._examine(step)
        number = self._position.next_step
        self._position.next_step += 1
        while self._forward.new_members:
            collection, name = self._forward.new_members.pop()
            add_to_collection(self._recording.writer, collection, [name])
        report.write_step(self._recording, number, step, self._options.selection)
        self._detective.close(step)
        if step.evidence is not None:
            self._recording.writer.flush()
            tell(self._describe(step, step.evidence))
        if step.is_recorded and step.has_backward:
            self._options.selection.warn_of_idle_patterns()

    # Measuring

    def _measure_gradients(self) -> None:
        arrivals, self._arrived = self._arrived, {}
        step = self._training_step()
        step.is_scaled = self._scale is not None
        if self._takes_tensors(step):
            self._parameters.measure_weights(step)
            self._parameters.measure_gradients(step, arrivals, self._scale)
            self._examine(step)  # now, while the weights are still those that went wrong

    def _examine(self, step: Step) -> None:
        self._gauge.settle()
        self._detective.examine(step)
        if step.evidence is not None:
            self._on_evidence(self._position.next_step, self._describe(step, step.evidence))

    def _describe(self, step: Step, found: Evidence) -> str:
        worker = self._worker.name if self._worker.world_size > 1 else None
        return evidence.describe(step, found, self._recording.folder, worker)


def _is_known_not_finite(entry: Entry) -> bool:
    return hasattr(entry, "measurement") and not entry.measurement.is_finite
