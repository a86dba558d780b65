"""Finds the step and the pass that each call of the model belongs to."""

import threading
from collections.abc import Callable

import torch
from torch import nn

from trialscope.core.modes import ModeKeys
from trialscope.pytorch._names import Inventory, entry_points
from trialscope.pytorch._taps import Site
from trialscope.pytorch._watch.closing import StepCloser
from trialscope.pytorch._watch.parameters import ParameterMeter
from trialscope.pytorch._watch.passes import Forward, Pass, Trail, Unseen
from trialscope.pytorch._watch.step import Step
from trialscope.pytorch._watch.timeline import Timeline

# There is no Forward for a look between a backward pass and its update.
Place = tuple[Step, Forward | None]


def _tracks_gradients() -> bool:
    """Reentrant checkpointing turns gradients off. Unlike no_grad, it turns forward-mode ones off too."""
    return torch.is_grad_enabled() or not (
        torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled()
    )


class _Thread(threading.local):
    """Another, such as an actor's, may call the model while it is being trained."""

    call: Place | None = None  # of the model, while it is under way


class CallTracker:
    def __init__(
        self,
        model: nn.Module,
        timeline: Timeline,
        closer: StepCloser,
        parameters: ParameterMeter,
        follow: Callable[[Inventory], None],
        evidence_bytes: int,
    ) -> None:
        self._model, self._timeline, self._closer = model, timeline, closer
        self._parameters, self._follow, self._evidence_bytes = parameters, follow, evidence_bytes
        self._members = [each for each in entry_points(model) if each is not model]
        self._learners: set[Site] = set()  # the members that have been trained
        self.thread = _Thread()
        self.updating: Step | None = None  # from before an optimizer's step until after it
        self.is_loss_scaled = False  # since the pass began
        # `training`, at a call that could not be measured: one with gradients, and one without.
        self._unseen_call: bool | None = None
        self._unseen_look: bool | None = None
        self._is_unseen_call_differentiated = False

    def note_compiled_call(self, *_: object) -> None:
        """Traced, and so only stores: torch.compile would guard on anything of ours that it read."""
        if torch.is_grad_enabled():
            self._unseen_call = self._model.training
        else:
            self._unseen_look = self._model.training

    def note_transformed_call(self) -> None:
        """torch.func takes its gradients with no backward pass that could be seen."""
        self.note_compiled_call()
        self._is_unseen_call_differentiated = torch.is_grad_enabled()

    def catch_up(self) -> None:
        if self._unseen_look is not None:
            is_training, self._unseen_look = self._unseen_look, None
            self._begin(Unseen.CALL, is_training, False)
        if self._unseen_call is not None:
            is_training, self._unseen_call = self._unseen_call, None
            _, forward = self._begin(Unseen.CALL, is_training, True)
            if forward is not None and self._is_unseen_call_differentiated:
                forward.trail, self._is_unseen_call_differentiated = Trail(is_reached=True), False

    def is_training(self) -> bool:
        """A ModuleDict of models is in eval mode once all of them are."""
        return self._model.training and (not self._members or any(each.training for each in self._members))

    def begin(self, source: Site | Unseen) -> Place:
        is_training, tracks_gradients = self.is_training(), _tracks_gradients()
        if self._members and isinstance(source, Site):
            if source.module.training and tracks_gradients:
                self._learners.add(source)
            elif not source.module.training and not tracks_gradients and source in self._learners:
                is_training = False  # unlike a teacher, which is always in eval mode
        return self._begin(source, is_training, tracks_gradients)

    def find_new_parameters(self, step: Step) -> None:
        """Those that a call has just made, before a backward pass comes to them."""
        known = self._parameters.inventory()
        inventory = self._parameters.inventory(looks_again=True)
        self._follow(inventory)
        if step.is_measured and (inventory is not known or inventory.lazy_modules):
            step.has_all_weights = False
            self._parameters.measure_weights(step)
        inventory.note_lazy_modules()

    def _begin(self, source: Site | Unseen, is_training: bool, tracks_gradients: bool) -> Place:
        self.thread.call = None
        is_batch = source is Unseen.BATCH
        if not is_training and not (tracks_gradients and self.updating is not None):
            step = self._evaluation_for(source, tracks_gradients)
        elif tracks_gradients or is_batch:
            step = self._timeline.for_training_call()
            self.is_loss_scaled &= not step.current.is_spent and step.current.tracks_gradients
        else:
            step = self._timeline.for_look()
            if step.current.has_backward:
                return step, None
        last = step.current.forwards[-1] if step.current.forwards and not step.current.is_spent else None
        if last and last.source is source is Unseen.PARTS and last.tracks_gradients == tracks_gradients:
            return step, last
        forward = Forward(source, tracks_gradients and not is_batch)
        if last and (is_batch or step.current.displaced_by(forward) is not None):
            self._closer.examine_calls(step)  # the loop may be dropping that batch
        if step.current.is_spent or (last and is_batch):
            if step.fault is None or step.fault.failed is not step.current:
                step.current.release()
            step.current = Pass()
        if not step.current.forwards or (tracks_gradients and not step.current.tracks_gradients):
            self._prepare(step, tracks_gradients or is_batch)
        step.current.add(forward, self._evidence_bytes)
        step.has_news = True
        return step, forward

    def _evaluation_for(self, source: Site | Unseen, tracks_gradients: bool) -> Step:
        """A batch that was given lasts until the next is."""
        step = self._timeline.open_evaluation()
        if step is not None and (
            source is Unseen.PARTS or (source is not Unseen.BATCH and step.current.has_given_batch)
        ):
            return step
        if (earlier := self._timeline.latest) is not None and earlier.mode is ModeKeys.EVAL:
            self._closer.examine(earlier)
            earlier.release()
        self.is_loss_scaled &= not tracks_gradients or self._timeline.has_begun_training
        return self._timeline.begin_evaluation(tracks_gradients)

    def _prepare(self, step: Step, may_train: bool) -> None:
        self._follow(self._parameters.inventory(looks_again=step.is_measured))
        wants_weights = may_train if step.mode is ModeKeys.TRAIN else not self._parameters.are_measured
        if step.is_measured and wants_weights:
            self._parameters.measure_weights(step)
