"""Takes each update of the weights into its step, which that ends, and judges what it has left."""

from collections.abc import Callable, Sequence
from functools import partial

from trialscope._watcher.backlog import Backlog
from trialscope._watcher.calls import CallTracker
from trialscope._watcher.faults import FaultFinder
from trialscope._watcher.gradients import Gradients
from trialscope._watcher.meter import Meter, Spoilage
from trialscope._watcher.moments import Moment
from trialscope._watcher.rest import Rest
from trialscope._watcher.sampling import StepSampler
from trialscope._watcher.states import UNFINISHED_STAGES, LoopEvent, StepEvent
from trialscope._watcher.step import Step
from trialscope._watcher.stopping import Stopper
from trialscope._watcher.timeline import Timeline
from trialscope._watcher.unheard import UnheardUpdates
from trialscope._watcher.writer import StepWriter


class Updates:
    def __init__(
        self,
        meter: Meter,
        optimizers: Sequence[object],
        stopper: Stopper | None,
        sampler: StepSampler,
        timeline: Timeline,
        backlog: Backlog,
        rest: Rest,
        faults: FaultFinder,
        gradients: Gradients,
        writer: StepWriter,
        unheard: UnheardUpdates,
        calls: CallTracker,
        catch_up: Callable[[], None],
    ) -> None:
        """`catch_up` is called at each event that shows that no backward pass is coming."""
        self._meter, self._optimizers, self._sampler, self._timeline = meter, optimizers, sampler, timeline
        self._backlog, self._rest, self._faults, self._gradients = backlog, rest, faults, gradients
        self._writer, self._unheard, self._calls, self._catch_up = writer, unheard, calls, catch_up
        self._may_stop = stopper is not None
        self._checks_changed_gradients = stopper is not None and stopper.stops_at_evidence
        self.in_backward: list[object] = []  # the optimizers that have stepped within this pass
        self._has_closure = False
        self._update: Moment | None = None  # of the one that is under way, if it is to be judged later

    def before_update_in_backward(self, optimizer: object) -> None:
        """Of some of the parameters, as soon as they have their gradients. The step ends with the pass."""
        step = self._timeline.for_gradients()
        if step.is_measured:
            self._meter.measure_weights(step)
            self._meter.copy_weights(optimizer)
        self._meter.measure_spent_gradients(step, optimizer)
        step.stepped.add(id(optimizer))
        self.in_backward.append(optimizer)

    def after_update_in_backward(self) -> None:
        self._meter.measure_update(self._timeline.for_gradients())

    def end_in_backward(self, passed: Step) -> None:
        """`passed` may have seemed to be an evaluation."""
        optimizers, self.in_backward = list(dict.fromkeys(self.in_backward)), []
        step = self._timeline.for_update(optimizers[0])
        step.stepped, step.update_ratios = step.stepped | passed.stepped, passed.update_ratios
        if step.is_measured:
            self._meter.measure_learning_rates(step)
        self._check_update(step, self._meter.join(optimizers), None)
        for each in optimizers[1:]:
            step.is_due |= self._sampler.count_update(each, step.mode_step, step.is_measured)
        self._note_stepped(step, optimizers[0])

    def before_clipping(self) -> None:
        if (step := self._timeline.training) is not None:
            self._gradients.measure_if_due(step)

    def before_unscaling(self, optimizer: object) -> None:
        self._catch_up()
        step = self._for_update(optimizer)
        if id(optimizer) not in step.unscaled:
            step.unscaled.add(id(optimizer))
            step.is_scaled = True
            self._gradients.collect_assigned(step, optimizer, unscales=True)

    def for_reduced_gradients(self, optimizer: object) -> Step:
        """Of an engine that has them ready only now, just before its update."""
        self._catch_up()
        return self._for_update(optimizer)

    def on_reduced_gradients(self, step: Step) -> None:
        self._gradients.on_reduced(step)

    def on_certain_update(self) -> None:
        """Such an engine may skip one whose gradients are not finite. This time it has not."""
        if (step := self._calls.updating) is not None and step.fault is not None:
            self._faults.weigh_update(step, may_be_mended=False)
            self._writer.draft_if_faulty(step)

    def before_update(self, optimizer: object, has_closure: bool = False) -> None:
        self._catch_up()
        if not has_closure and self._timeline.continues_update(optimizer):
            return
        self._calls.updating = step = self._for_update(optimizer)
        self._calls.thread.call, self._has_closure, self._update = None, has_closure, None
        if not has_closure:
            self._gradients.collect_assigned(step, optimizer, unscales=False)
            if self._checks_changed_gradients:
                self._gradients.check_changed(step)
            self._meter.note_coming_update(step)
            if self._backlog.has_device and self._faults.is_calm(step):
                self._update = self._meter.keep_update(step, optimizer)
        if self._backlog.tasks:
            self._weigh_late_update(step)
        elif step.fault is not None:
            self._faults.weigh_update(step)
        if step.is_measured and self._optimizers:
            self._meter.measure_weights(step)
            self._meter.measure_learning_rates(step)
            self._meter.copy_weights(optimizer)
        self._writer.draft_if_faulty(step)

    def after_update(self, optimizer: object) -> None:
        self._catch_up()
        step, self._calls.updating = self._calls.updating, None
        if step is not None:
            if self._has_closure:
                step.stepped.add(id(optimizer))  # so the weights are no longer evidence
                self._gradients.collect_assigned(step, optimizer, unscales=False)
                self._faults.weigh_update(step)
            if step.is_partial:  # its pass may have turned out wrong during the update
                self._meter.measure_learning_rates(step)
            step.awaits_weights = self._meter.steps_copies(optimizer)
            if not step.awaits_weights:
                self._meter.measure_update(step)
            self._check_update(step, optimizer, self._update)
            self._note_stepped(step, optimizer)

    def on_update_by_hand(self) -> None:
        """The weights have moved since the last backward pass, and no optimizer has stepped."""
        if (step := self._timeline.training) is not None and step.trained is not None:
            self.end_training(step)

    def on_other_models_update(self) -> None:
        self._timeline.advance(LoopEvent.OTHER_MODELS_UPDATE)

    def after_skipped_update(self, optimizer: object) -> None:
        self._backlog.run_arrived()
        step, self._calls.updating = self._for_update(optimizer), None
        if self._may_stop:
            self._backlog.settle()
        if step.is_measured:
            self._meter.measure_learning_rates(step)
        self._note_stepped(step, optimizer)

    def _for_update(self, optimizer: object) -> Step:
        """Other steps are judged first, since what was kept of them does not outlast this update."""
        if not self._backlog.tasks:
            return self._timeline.for_update(optimizer)
        self._backlog.run_others(self._timeline.training or self._timeline.updated)
        step = self._timeline.for_update(optimizer)
        self._backlog.run_others(step)
        if step.stage not in UNFINISHED_STAGES:  # it is to be written as it was, before more comes
            self._backlog.run_all()
        return step

    def _weigh_late_update(self, step: Step) -> None:
        """Of a step whose latest pass has yet to be judged."""
        moments = step.moment, self._update
        if not self._may_stop and all(each is not None and each.is_whole for each in moments):
            self._backlog.add(step, partial(self._faults.weigh_update, step), *moments)
        else:
            self._backlog.settle()
            self._faults.weigh_update(step)

    def _check_update(self, step: Step, optimizer: object, moment: Moment | None) -> None:
        step.stepped.add(id(optimizer))  # so the weights are no longer the step's
        find_spoiled = self._meter.state.look_at_update(step, optimizer)
        judge = partial(self._judge_update, step, optimizer, find_spoiled, step.is_measured)
        if moment is not None and self._faults.is_calm(step):
            self._backlog.add(step, judge, moment)
        else:
            self._backlog.settle()
            judge()
        self._update = None

    def _judge_update(self, step: Step, optimizer: object, find_spoiled: Spoilage, has_state: bool) -> None:
        spoiled = find_spoiled()
        if not has_state and (spoiled or step.is_measured):
            self._backlog.recall()
            self._meter.state.measure_optimizer_state(step, optimizer)
            if step.is_measured:  # its pass has turned out wrong since
                self._meter.measure_learning_rates(step)
            self._backlog.settle()
        if spoiled:
            self._rest.keep(step, self._faults.is_ruined)
            self._timeline.measures_next_step |= any(each.role != "optimizer_state" for each in spoiled)
            self._faults.on_spoiled_update(step, optimizer, spoiled)

    def _note_stepped(self, step: Step, optimizer: object) -> None:
        step.is_due |= self._sampler.count_update(optimizer, step.mode_step, step.is_measured)
        step.stepped.add(id(optimizer))
        step.backward_losses.optimizer = None
        for at, each in enumerate(self._optimizers):
            if id(each) in step.stepped:
                step.backward_losses.optimizer = at
                break
        if len(self._optimizers) > 1 and (step.is_measured or self._backlog.tasks):  # or it may yet be
            owned = {id(each): self._meter.parameter_ids(each) for each in self._optimizers}
            applied = (ids for key, ids in owned.items() if key in step.stepped)
            step.unapplied = set().union(*owned.values()).difference(*applied)
        step.drafts = 0
        self._gradients.note_update(step)
        step.advance(StepEvent.OBSERVATION)
        self.end_training(step)
        self._writer.draft_if_faulty(step)

    def end_training(self, step: Step) -> None:
        self._unheard.on_update(step)
        self.end_step(step)

    def end_step(self, step: Step) -> None:
        if step.unmeasured_gradients is not None:
            self._gradients.measure_if_due(step)
        self._timeline.end_training(step, self._meter.graph_position())
        self._meter.note_end_of_training(step)
