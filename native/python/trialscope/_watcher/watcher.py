"""Takes what an adapter observes of a training loop into the steps that the timeline finds for it.

A framework whose loop is the user's reports each call, backward pass and update. One that runs the loop
itself gives each step to `whole_steps`. Every method runs under the recording's guard.
"""

from collections.abc import Callable, Collection, Sequence

from trialscope._observations.log import ObservationLog
from trialscope._position import Position
from trialscope._recorder.recording import Recording
from trialscope._watcher.backlog import Backlog
from trialscope._watcher.calls import CallTracker, Place
from trialscope._watcher.doubts import Doubts
from trialscope._watcher.entries import MOST_LOGGED, Entry, LoggedValues
from trialscope._watcher.faults import FaultFinder, ReportLimits
from trialscope._watcher.gradients import Gradients
from trialscope._watcher.losses import is_training_loss
from trialscope._watcher.meter import Meter
from trialscope._watcher.options import Options
from trialscope._watcher.passes import BackwardMarker, ModelCall, Source
from trialscope._watcher.rest import Rest
from trialscope._watcher.sampling import StepSampler
from trialscope._watcher.spikes import SpikeKeeper
from trialscope._watcher.states import UNFINISHED_STAGES, Phase, Stage, StepEvent
from trialscope._watcher.step import Step
from trialscope._watcher.stopping import Stopper
from trialscope._watcher.timeline import Timeline
from trialscope._watcher.unheard import UnheardUpdates
from trialscope._watcher.updates import Updates
from trialscope._watcher.whole_steps import WholeSteps
from trialscope._watcher.writer import StepWriter
from trialscope.modes import ModeKeys

_MISSED_CALLS = (
    "The model's calls are not seen, as when it is compiled before watching begins. Its inputs and outputs "
    "are not recorded, and only logging marks an EVAL step. Call watch before the model's first call."
)


class Watcher:
    def __init__(
        self,
        recording: Recording,
        options: Options,
        position: Position,
        stopper: Stopper | None,
        meter: Meter,
        optimizers: Sequence[object],
        limits: ReportLimits,
    ) -> None:
        """The adapter may change `optimizers` as the loop makes new ones."""
        self._meter, self._optimizers, self._selection = meter, optimizers, options.selection
        sampler = StepSampler(options.every, optimizers)
        self.timeline = Timeline(position, sampler, optimizers, self._finish)
        self._backlog = backlog = Backlog(meter, lambda step: self._writer.draft_if_faulty(step))
        self._rest = Rest(meter, self.timeline, backlog)
        self.faults = FaultFinder(meter, options.evidence_bytes, limits, self._rest, backlog)
        self._gradients = Gradients(meter, self.faults, self._rest, backlog, optimizers, stopper is not None)
        self.observations = ObservationLog()
        self._writer: StepWriter = StepWriter(
            recording,
            options.selection,
            meter.output_collections,
            self.faults,
            self.timeline,
            backlog,
            stopper,
            self.observations,
            SpikeKeeper(options.selection, options.evidence_bytes),
        )
        self._recording = recording
        self._unheard = UnheardUpdates(
            recording,
            meter,
            self.timeline,
            backlog,
            lambda step: self.updates.end_step(step),
            self._writer.finish,
        )
        self.calls = CallTracker(
            meter, self.timeline, self.faults, self._writer, self._unheard, backlog, options.evidence_bytes
        )
        self.whole_steps = WholeSteps(self.timeline, self.faults, self._writer, self._log, self._add)
        self.updates: Updates = Updates(
            meter,
            optimizers,
            stopper,
            sampler,
            self.timeline,
            backlog,
            self._rest,
            self.faults,
            self._gradients,
            self._writer,
            self._unheard,
            self.calls,
            self._end_checked_pass,
        )
        self._misses_calls = False
        self._arrived: dict[int, object] = {}  # the parameters whose gradients have, by id and in order
        self._reached: list[BackwardMarker] = []
        self._doubts = Doubts(self.timeline, self.faults, self._writer, backlog)
        self._has_served_other_model = False  # since the last backward pass

    # The forward pass

    def begin_call(self, source: object, is_training: bool, tracks_gradients: bool) -> Place:
        """The adapter then measures into the call, if there is one."""
        self._end_checked_pass()
        self._has_served_other_model |= self.timeline.phase is Phase.SERVING_OTHER_MODEL
        return self.calls.begin(source, is_training, tracks_gradients)

    def end_call(
        self, step: Step, call: ModelCall, marker: BackwardMarker | None, examines: bool = True
    ) -> None:
        """With a marker if a backward pass could reach its outputs."""
        if step.fault is None:
            step.current.note_return(call)
        if marker is not None:
            call.marker, marker.loss = marker, call.loss
        if examines and self._meter.is_settled():
            self.calls.examine_returned(step)

    def on_log(self, entry: Entry, node: int | None = None) -> None:
        """`node` is the value's place in the autograd graph, if it has one."""
        self._catch_up()
        is_training, latest = self._meter.is_training(), self.timeline.latest
        is_of_training = latest is not None and latest.mode is ModeKeys.TRAIN
        if self._misses_calls and not is_training and latest is not None:
            if is_of_training or entry.label.name in latest.logged:
                self.calls.begin(Source.UNSEEN_CALL, is_training=False, tracks_gradients=False)
        elif (is_training or is_of_training) and self.calls.updating is None:
            self._unheard.before_log(entry)
        self._log(self.timeline.for_log(entry, node, is_training), entry)

    def on_checked_loss(self, entry: Entry) -> None:
        """The loop has tested a loss that may not be finite. It counts only if no backward pass follows."""
        self._catch_up()
        self._doubts.note_tested(entry)

    def on_wait(self) -> None:
        """The loop has waited for a device, as it must to skip a batch, and so figures may have arrived."""
        self._backlog.run_arrived()
        step = self.timeline.latest
        if not self._meter.is_settled():
            self._doubts.examine_if_dropped()
        elif step is not None and step.stage in UNFINISHED_STAGES:
            self.calls.examine_returned(step)
            self._doubts.note_examined()
            if not all(each.measurement.is_finite for each in step.logged_losses()):
                self.faults.examine(step)
                self._writer.draft_if_faulty(step)

    # The backward pass

    def on_loss_scaling(self) -> None:
        self._catch_up()
        self.calls.is_loss_scaled = True

    def before_backward(self) -> None:
        """Where the model's calls are not seen, this is the first sign of a further batch."""
        self.calls.catch_up()
        step = self.timeline.training
        if step is None or self.calls.updating:
            return
        if step.current.has_backward and not step.current.calls:
            self._unheard.before_pass()
        elif step.current.calls and not step.current.has_backward:
            self._unheard.after_forward()

    def on_reached(self, marker: BackwardMarker) -> None:
        if not marker.is_reached:
            marker.is_reached = True
            self._reached.append(marker)

    def on_gradient(self, parameter: object) -> None:
        self._arrived[id(parameter)] = parameter
        calls = () if (step := self.timeline.latest) is None else step.current.calls
        if 0 < len(calls) <= 2 and calls[-1].held.releases_early:
            self._meter.release_behind(calls[-1].held, parameter)

    def after_backward(self) -> None:
        """By now the workers have averaged the gradients, and nothing has clipped or unscaled them."""
        self.calls.catch_up()
        has_gradients = bool(self._arrived) or self._meter.has_unseen_gradients()
        arrivals, self._arrived, markers, self._reached = self._arrived, {}, self._reached, []
        if not has_gradients and not any(marker.loss for marker in markers):
            return
        self._backlog.run_all()
        step = self.timeline.for_gradients()
        for marker in markers:
            if marker.loss is not None:
                self._add(step.model_losses, marker.loss)
        if not has_gradients:
            return
        self.timeline.return_late_logs()
        if self.timeline.measures_next_step:
            self._rest.keep_if_wanted(step)
        self._unheard.on_backward()
        if not step.current.calls and self._meter.may_miss_calls():
            self._misses_calls = True
            self._recording.note_omission("missed_calls", _MISSED_CALLS)
        step.advance(StepEvent.OBSERVATION)
        self.calls.thread.call, step.current.has_backward = None, True
        step.trained, step.is_scaled = step.current, self.calls.is_loss_scaled
        step.arrivals |= dict.fromkeys(arrivals)
        self._take_backward_loss(step, arrivals.values())
        self._gradients.after_pass(
            step, arrivals, self.calls.updating is step, bool(self.updates.in_backward)
        )
        if not self._optimizers and step.mode is ModeKeys.TRAIN:
            self.updates.end_training(step)
        self._writer.draft_if_faulty(step)
        if self.updates.in_backward:
            self.updates.end_in_backward(step)

    # Ending

    def write_finished(self) -> None:
        self._backlog.run_all()
        self.whole_steps.write_finished()
        self._backlog.run_all()

    def judge_unfinished(self) -> None:
        if (step := self.timeline.latest) is not None:
            self._writer.draft_observations(step)

    def on_exception(self, find_rejected: Callable[[], Entry | None]) -> None:
        """That ends the run. `find_rejected` gives the non-finite tensor for whose sake it was raised."""
        self._end_checked_pass()
        self._backlog.settle()
        step = self.timeline.latest
        if step is None or step.stage not in UNFINISHED_STAGES or self.faults.is_ruined:
            return
        self.faults.examine(step)
        is_open = step.fault is None and step.current.calls and not step.current.is_spent
        if is_open and (entry := find_rejected()) is not None:
            step.current.calls[-1].entries.append(entry)
            step.trained = None  # so that this pass is shown, and not an earlier one of the step
            self.faults.examine(step)

    def finish(self) -> None:
        was_interrupted = self.calls.thread.call is not None
        self._end_checked_pass()
        self._backlog.settle()
        self._unheard.before_finishing()
        if (step := self.timeline.training) is not None:
            self._gradients.measure_if_due(step)
            self.faults.examine(step)
        while self.observations.last_words:
            self.observations.last_words.pop()()
        self.observations.is_due = True
        self.timeline.finish_all(was_interrupted)
        self.whole_steps.finish()
        self._backlog.settle()
        self._writer.close()
        self._selection.warn_of_idle_patterns()

    def _finish(self, step: Step) -> None:
        if step.stage is Stage.FINISHED:
            return
        if step.awaits_weights and step.stage in UNFINISHED_STAGES:
            self._meter.measure_update(step)
        is_owed = bool(self._backlog.tasks) or not self._meter.is_settled()
        if is_owed and (step.stepped or step.moment is not None) and self.faults.is_calm(step):
            self._writer.finish_later(step)
        else:
            self._writer.finish(step)

    def _catch_up(self) -> None:
        if self._arrived:  # that backward pass did not come to its end
            self.after_backward()
        if self._backlog.tasks:
            self._backlog.run_arrived()
        self.calls.catch_up()

    def _end_checked_pass(self) -> None:
        """Catches up, at an event that shows that no backward pass is coming."""
        self._catch_up()
        if self._doubts.open is not None:
            self._doubts.end()

    # Measuring

    def _take_backward_loss(self, step: Step, arrivals: Collection[object]) -> None:
        entry, is_fresh, has_moved, divisor = self._meter.measure_backward_loss(
            step, arrivals, step.is_scaled
        )
        losses, earlier = step.backward_losses, step.current.loss
        if earlier is None or (
            entry is not None and (step.fault is None or step.fault.origin is not earlier)
        ):
            step.current.loss = entry
        losses.is_final |= has_moved and self.calls.updating is step
        # A sum over tokens is already divided by those that the step has.
        losses.series, losses.divisor = self.faults.loss_series, 1 if step.sums_model_losses else divisor
        was_cleared = self._has_served_other_model if is_fresh is None else is_fresh
        self._has_served_other_model = False
        if was_cleared and not losses.is_final:
            losses.clear()
        if entry is not None and not losses.is_final:
            self._add(losses.values, entry)

    def _log(self, step: Step, entry: Entry) -> None:
        step.advance(StepEvent.OBSERVATION)
        self._add(step.logged.setdefault(entry.label.name, LoggedValues()), entry)
        if step.mode is ModeKeys.TRAIN and is_training_loss(entry.label):
            self.faults.loss_series.logged.add(entry.label.name)
        if entry.label.role == "loss" and not entry.is_delivered and step.fault is None:
            self._doubts.examine_if_dropped()
        elif entry.label.role == "loss" and (step.fault or not entry.measurement.is_finite):
            self.faults.examine(step)
        self._writer.draft_if_faulty(step)

    def _add(self, logged: LoggedValues, entry: Entry) -> None:
        logged.add(entry)
        if len(logged.entries) > MOST_LOGGED:
            self._backlog.settle()
            logged.fold()
