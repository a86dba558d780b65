"""Measures what a training loop does, into the steps that the timeline finds for it.

Every method runs under the recording's guard.
"""

from collections.abc import Callable, Mapping

import torch
from torch import nn
from torch.optim import Optimizer

from trialscope._arrays import measure_number
from trialscope._native import is_named_as_loss
from trialscope._position import Position
from trialscope._recording import Recording, Worker
from trialscope._stopping import Stopper
from trialscope._watch_options import Options
from trialscope.core.modes import ModeKeys
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import Inventory, Numbering, parameter_ids
from trialscope.pytorch._taps import Site
from trialscope.pytorch._tensors import plain
from trialscope.pytorch._watch.cadence import Cadence
from trialscope.pytorch._watch.calls import CallTracker, Place
from trialscope.pytorch._watch.closing import StepCloser
from trialscope.pytorch._watch.detective import Detective
from trialscope.pytorch._watch.entries import Entry, Logged
from trialscope.pytorch._watch.forward import ForwardMeter
from trialscope.pytorch._watch.parameters import ParameterMeter, Scale
from trialscope.pytorch._watch.passes import Trail, Unseen
from trialscope.pytorch._watch.report import StepWriter
from trialscope.pytorch._watch.step import Step
from trialscope.pytorch._watch.timeline import Timeline
from trialscope.pytorch._watch.updates import UpdateMeter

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
        follow: Callable[[Inventory], None],
        stopper: Stopper | None,
    ) -> None:
        self._optimizers, self._options = optimizers, options
        self._checks_every_gradient = stopper is not None and stopper.stops_at_evidence
        self._measurer = Measurer()
        self._parameters = ParameterMeter(model, self._measurer, options.selection, recording)
        self._detective = Detective(options.evidence_bytes, self._parameters, self._measure_rest)
        self._forward = ForwardMeter(self._measurer, options, self._detective.is_suspect)
        self._updates = UpdateMeter(self._measurer, optimizers)
        self._cadence = Cadence(options.every, optimizers)
        self._timeline = Timeline(position, self._cadence, optimizers, lambda step: self._closer.finish(step))
        writer = StepWriter(recording, options.selection, self._forward.squashers)
        self._closer: StepCloser = StepCloser(
            self._measurer, self._detective, self._timeline, writer, recording, worker, stopper
        )
        self.calls = CallTracker(
            model, self._timeline, self._closer, self._parameters, follow, options.evidence_bytes
        )
        self._has_closure = False
        self._arrived: dict[int, None] = {}  # the parameters whose gradients have, in order
        self._reached: list[Trail] = []
        self._scale: Scale | None = None  # the latest scaler's
        self.has_model_losses = False

    @property
    def is_resting(self) -> bool:
        step, forward = self.calls.thread.call or (None, None)
        return step is not None and (forward is None or not step.is_measured)

    # The forward pass

    def on_batch(self, batch: object) -> None:
        step, forward = self._begin(Unseen.BATCH)
        if forward is not None:
            self._forward.hold_inputs(forward, "batch", batch, step.is_measured)

    def on_model_call(self, site: Site, args: object, kwargs: object) -> None:
        self.calls.thread.call = step, forward = self._begin(site)
        if forward is not None:
            self._forward.hold_inputs(forward, f"{site.name}_input", (args, kwargs), step.is_measured)

    def on_outputs(self, site: Site, args: object, kwargs: object, output: object) -> list[Entry]:
        if self.calls.thread.call is None and not Numbering().name("", output):
            return []  # as when torch.fx traces the model
        step, forward = self.calls.thread.call or self._begin(Unseen.PARTS)
        if self.calls.thread.call is None and site.name in self._parameters.inventory().lazy_modules:
            self.calls.find_new_parameters(step)
        if forward is None or not step.is_measured or self._options.activations is False:
            return []
        return self._forward.measure_outputs(forward, site, (args, kwargs), output)

    def on_model_outputs(
        self, site: Site, args: object, kwargs: Mapping[str, object], output: object, trail: Trail
    ) -> None:
        self.calls.thread.call = step, forward = self.calls.thread.call or self._begin(Unseen.PARTS)
        entries, self.calls.thread.call = self.on_outputs(site, args, kwargs, output), None
        if self._timeline.updated is None or self._parameters.inventory().lazy_modules:
            self.calls.find_new_parameters(step)
        if forward is None:
            return
        forward.model_outputs += entries
        loss = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
        if isinstance(loss, torch.Tensor) and loss.numel() == 1 and (tensor := plain(loss)) is not None:
            self._measurer.measure(tensor, entry := Entry("loss", "loss"))
            forward.loss, self.has_model_losses = entry, True
            # Hugging Face's Trainer has the model divide by the items of all the step's batches.
            step.sums_model_losses = kwargs.get("num_items_in_batch") is not None
        if step.fault is None:
            step.current.note_return(forward)
        if trail.hook is not None:
            forward.trail, trail.loss = trail, forward.loss
        if self._measurer.is_settled:
            self._closer.examine_calls(step)

    def on_log(self, name: str, given: object, value: torch.Tensor | float) -> None:
        self._catch_up()
        entry = Entry(name, "loss" if is_named_as_loss(name) else "metric")
        if isinstance(value, torch.Tensor):
            self._measurer.measure(value, entry)
        else:
            entry.measurement = measure_number(value)
        step = self._timeline.for_log(entry, given, self.calls.is_training())
        step.has_news = True
        self._add(step.logged.setdefault(name, Logged()), entry)
        if (
            entry.role == "loss"
            and self._measurer.is_settled
            and (step.fault or not entry.measurement.is_finite)
        ):
            self._detective.examine(step)
        self._closer.draft_if_faulty(step)

    # The backward pass

    def on_scale(self, scale: Scale) -> None:
        self._catch_up()
        self._scale, self.calls.is_loss_scaled = scale, True

    def on_reached(self, trail: Trail) -> None:
        if not trail.is_reached:
            trail.is_reached = True
            self._reached.append(trail)

    def on_gradient(self, parameter: torch.Tensor) -> None:
        self._arrived[id(parameter)] = None
        if (step := self._timeline.latest) is not None and len(step.current.forwards) in (1, 2):
            step.current.forwards[-1].holdings.release_behind(parameter)

    def after_backward(self) -> None:
        """By now DDP has averaged the gradients, and nothing has clipped or unscaled them."""
        self.calls.catch_up()
        # FSDP may set them with no hook called. Otherwise it was autograd.grad, which sets none.
        has_gradients = bool(self._arrived or self._parameters.inventory().shards)
        arrivals, self._arrived, trails, self._reached = self._arrived, {}, self._reached, []
        if not has_gradients and not any(trail.loss for trail in trails):
            return
        step = self._timeline.for_gradients()
        for trail in trails:
            if trail.loss is not None:
                self._add(step.model_losses, trail.loss)
        if not has_gradients:
            return
        self._timeline.return_late_logs()
        self.calls.thread.call, step.current.has_backward, step.has_news = None, True, True
        step.trained, step.is_scaled = step.current, self.calls.is_loss_scaled
        if self._wants_gradients(step):
            self._parameters.measure_weights(step)
            only_arrivals = len(self._optimizers) > 1 and bool(arrivals)
            scale = self._scale if step.is_scaled else None
            self._parameters.measure_gradients(step, arrivals, scale, only_arrivals)
            self._closer.examine(step)  # now, while the weights are still those that went wrong
        if self.calls.updating is step or not self._optimizers:
            self._detective.weigh_update(step)
        if not self._optimizers and step.mode is ModeKeys.TRAIN:
            self._end_training(step)
        self._closer.draft_if_faulty(step)

    # The update

    def before_unscaling(self, optimizer: Optimizer) -> None:
        self._catch_up()
        step = self._timeline.for_update(optimizer)
        if id(optimizer) not in step.unscaled:
            step.unscaled.add(id(optimizer))
            step.is_scaled = True
            self._collect_assigned(step, optimizer, self._scale)

    def before_update(self, optimizer: Optimizer, has_closure: bool) -> None:
        self._catch_up()
        self.calls.updating = step = self._timeline.for_update(optimizer)
        self.calls.thread.call, self._has_closure = None, has_closure
        if not has_closure:
            self._collect_assigned(step, optimizer, None)
            self._check_changed_gradients(step)
        self._detective.weigh_update(step)
        if step.is_measured and self._optimizers:
            self._parameters.measure_weights(step)
            self._updates.note_learning_rates(step)
            has = self._options.selection.has_derived
            wanted = [
                each
                for each in self._parameters.inventory().parameters
                if has(f"update_ratio/{each.name}", each.name)
            ]
            self._updates.before(optimizer, wanted)
        self._closer.draft_if_faulty(step)

    def after_update(self, optimizer: Optimizer) -> None:
        self._catch_up()
        step, self.calls.updating = self.calls.updating, None
        if step is not None:
            if self._has_closure:
                step.stepped.add(id(optimizer))  # so the weights are no longer evidence
                self._collect_assigned(step, optimizer, None)
                self._detective.weigh_update(step)
            self._updates.after(step)
            self._note_stepped(step, optimizer)

    def on_other_models_update(self) -> None:
        self._timeline.may_serve_other_model = self._timeline.has_begun_training

    def after_skipped_update(self, optimizer: Optimizer) -> None:
        step = self._timeline.for_update(optimizer)
        if step.is_measured:
            self._updates.note_learning_rates(step)
        self._note_stepped(step, optimizer)

    # Ending

    def write_finished(self) -> None:
        self._timeline.finish_decided()

    def finish(self) -> None:
        was_interrupted = self.calls.thread.call is not None
        self._catch_up()
        if (step := self._timeline.training) is not None:
            self._closer.examine(step)
        self._timeline.finish_all(was_interrupted)
        self._options.selection.warn_of_idle_patterns()

    def _catch_up(self) -> None:
        if self._arrived:  # that backward pass did not come to its end
            self.after_backward()
        self.calls.catch_up()

    def _begin(self, source: Site | Unseen) -> Place:
        self._catch_up()
        return self.calls.begin(source)

    # Measuring

    def _add(self, logged: Logged, entry: Entry) -> None:
        logged.add(entry)
        if len(logged.entries) > _MOST_LOGGED:
            self._measurer.settle()
            logged.fold()

    def _wants_gradients(self, step: Step) -> bool:
        """`stop_on` must see a NaN before the update, at the steps that `every` leaves out too."""
        is_unchecked = self._checks_every_gradient and not step.is_measured and not step.is_scaled
        if is_unchecked and not self._parameters.has_finite_gradients():
            self._measure_rest(step)
        return step.is_measured

    def _collect_assigned(self, step: Step, optimizer: Optimizer, scale: Scale | None) -> None:
        had_backward = step.trained is not None
        if not had_backward or step.current.is_reached:
            step.trained = step.current
        is_too_late = had_backward and (not step.is_measured or (step.is_partial and not step.gradients))
        if is_too_late or not self._wants_gradients(step):  # they may have been clipped since
            return
        self._parameters.measure_weights(step)
        if self._parameters.measure_assigned_gradients(step, parameter_ids(optimizer), scale):
            self._closer.examine(step)

    def _check_changed_gradients(self, step: Step) -> None:
        """For `stop_on`, since the loop may have spoiled them in place."""
        is_unchecked = self._checks_every_gradient and step.fault is None and not step.is_scaled
        if is_unchecked and not self._parameters.has_finite_gradients():
            self._measure_rest(step)
            self._parameters.measure_gradients(step, step.gradients, None, only_arrivals=False)
            self._closer.examine(step)

    def _measure_rest(self, step: Step) -> None:
        """What can still be had of a step that has gone wrong. The next has all, in case the fault lasts."""
        if not step.is_measured:
            step.is_measured = step.is_partial = self._timeline.measures_next_step = True
            for forward in {*step.shown.forwards, *step.current.forwards}:
                self._forward.measure_held_inputs(forward)
        if step is not self._timeline.updated and step.number is None:  # or they may have moved
            self._parameters.measure_weights(step)
        self._measurer.settle()

    def _note_stepped(self, step: Step, optimizer: Optimizer) -> None:
        step.is_due |= self._cadence.take_turn(optimizer, step.mode_step, step.is_measured)
        step.stepped.add(id(optimizer))
        if len(self._optimizers) > 1 and step.is_measured:
            owned = {each: parameter_ids(each) for each in self._optimizers}
            applied = (ids for each, ids in owned.items() if id(each) in step.stepped)
            step.unapplied = set().union(*owned.values()).difference(*applied)
        step.drafts, step.has_news = 0, True
        self._end_training(step)
        self._closer.draft_if_faulty(step)

    def _end_training(self, step: Step) -> None:
        self._timeline.end_training(step)
        self._parameters.are_measured = False
