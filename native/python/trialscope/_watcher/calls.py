"""Finds the step and the pass that each call of the model belongs to."""

import threading
from functools import partial

from trialscope._watcher.backlog import Backlog
from trialscope._watcher.faults import FaultFinder
from trialscope._watcher.meter import Meter
from trialscope._watcher.passes import BackwardMarker, ForwardPass, ModelCall, Source
from trialscope._watcher.states import StepEvent
from trialscope._watcher.step import Step
from trialscope._watcher.timeline import Timeline
from trialscope._watcher.unheard import UnheardUpdates
from trialscope._watcher.writer import StepWriter
from trialscope.modes import ModeKeys

# A call without gradients between a backward pass and its update is not recorded, and has no ModelCall.
Place = tuple[Step, ModelCall | None]


class _Thread(threading.local):
    """Another, such as an actor's, may call the model while it is being trained."""

    call: Place | None = None  # of the model, while it is under way


def _release_unless_failed(step: Step, spent: ForwardPass) -> None:
    if step.fault is None or step.fault.failed is not spent:
        spent.release()


class CallTracker:
    def __init__(
        self,
        meter: Meter,
        timeline: Timeline,
        faults: FaultFinder,
        writer: StepWriter,
        unheard: UnheardUpdates,
        backlog: Backlog,
        evidence_bytes: int,
    ) -> None:
        self._meter, self._timeline, self._faults, self._writer = meter, timeline, faults, writer
        self._unheard, self._backlog, self._evidence_bytes = unheard, backlog, evidence_bytes
        self.thread = _Thread()
        self.updating: Step | None = None  # from before an optimizer's step until after it
        self.is_loss_scaled = False  # since the pass began
        # Whether the model was in train mode, at a call that could not be measured.
        self._unseen_with_gradients: bool | None = None
        self._unseen_without_gradients: bool | None = None
        self.is_unseen_call_differentiated = False  # with no backward pass that could be seen

    def note_unseen(self, is_training: bool, tracks_gradients: bool) -> None:
        """A compiler may trace this, so it only stores: it would guard on anything that it read."""
        if tracks_gradients:
            self._unseen_with_gradients = is_training
        else:
            self._unseen_without_gradients = is_training

    def has_unseen(self) -> bool:
        return self._unseen_with_gradients is not None or self._unseen_without_gradients is not None

    def take_unseen(self) -> list[tuple[bool, bool]]:
        """Forgets them, and gives the arguments of `note_unseen` for each."""
        calls = (self._unseen_without_gradients, False), (self._unseen_with_gradients, True)
        self._unseen_with_gradients = self._unseen_without_gradients = None
        return [(is_training, tracks) for is_training, tracks in calls if is_training is not None]

    def catch_up(self) -> None:
        if self._unseen_without_gradients is not None:
            is_training, self._unseen_without_gradients = self._unseen_without_gradients, None
            self.begin(Source.UNSEEN_CALL, is_training, False)
        if self._unseen_with_gradients is not None:
            is_training, self._unseen_with_gradients = self._unseen_with_gradients, None
            _, call = self.begin(Source.UNSEEN_CALL, is_training, True)
            if call is not None and self.is_unseen_call_differentiated:
                call.marker, self.is_unseen_call_differentiated = BackwardMarker(is_reached=True), False

    def after_backward(self) -> None:
        """On the thread that called it. On a GPU the pass itself has ended on another."""
        if (place := self.thread.call) is not None and place[0].current.has_backward:
            self.thread.call = None  # it has raised, or is the one that trains

    def examine_returned(self, step: Step) -> None:
        had_fault = step.fault is not None
        self._faults.examine_calls(step)
        if not had_fault:
            self._writer.draft_if_faulty(step)

    def begin(self, source: object, is_training: bool, tracks_gradients: bool) -> Place:
        self.thread.call = None
        is_batch = source is Source.BATCH
        if is_training and (tracks_gradients or is_batch) and self.updating is None:
            self._unheard.before_pass()
        if not is_training and not (tracks_gradients and self.updating is not None):
            step = self._evaluation_for(source, tracks_gradients)
        elif tracks_gradients or is_batch:
            step = self._timeline.for_training_call()
            if self.is_loss_scaled:
                self.is_loss_scaled = not step.current.is_spent and step.current.tracks_gradients
        else:
            step = self._timeline.for_inference()
            if step.current.has_backward:
                return step, None
        last = step.current.calls[-1] if step.current.calls and not step.current.is_spent else None
        if last and last.source is source is Source.PARTS and last.tracks_gradients == tracks_gradients:
            return step, last
        call = ModelCall(source, tracks_gradients and not is_batch)
        if last and (is_batch or step.current.displaced_by(call) is not None):
            self.examine_returned(step)  # the loop may be dropping that batch
        if step.current.is_spent or (last and is_batch):
            self._backlog.then(step, partial(_release_unless_failed, step, step.current))
            step.current = ForwardPass()
        if not step.current.calls or (tracks_gradients and not step.current.tracks_gradients):
            self._prepare(step, tracks_gradients or is_batch)
        step.current.add(call, self._evidence_bytes)
        step.advance(StepEvent.OBSERVATION)
        return step, call

    def _evaluation_for(self, source: object, tracks_gradients: bool) -> Step:
        """A batch that was given lasts until the next is."""
        step = self._timeline.open_evaluation()
        if step is not None and (
            source is Source.PARTS or (source is not Source.BATCH and step.current.has_given_batch)
        ):
            return step
        if (earlier := self._timeline.latest) is not None and earlier.mode is ModeKeys.EVAL:
            self._end_evaluation(earlier)
        self.is_loss_scaled &= not tracks_gradients or self._timeline.has_begun_training
        return self._timeline.begin_evaluation(tracks_gradients)

    def _end_evaluation(self, step: Step) -> None:
        """As the next batch begins. Its own pass is now queued behind the tasks of the one before."""
        self._backlog.run_all()
        may_wait = not self._meter.is_settled() and not step.current.is_reached and self._faults.is_calm(step)
        step.moment = self._meter.keep_evaluation(step) if may_wait else None
        if step.moment is None:
            self._examine_last(step)
        else:
            self._backlog.add(step, partial(self._examine_last, step), step.moment)

    def _examine_last(self, step: Step) -> None:
        self._faults.examine(step)
        step.release()

    def _prepare(self, step: Step, may_train: bool) -> None:
        self._meter.prepare(step)
        wants_weights = may_train if step.mode is ModeKeys.TRAIN else not self._meter.has_current_weights
        if step.is_measured and wants_weights:
            self._meter.measure_weights(step)
            if step.mode is ModeKeys.EVAL:
                self._meter.state.look_at_buffers(step)
