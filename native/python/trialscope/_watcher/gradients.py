"""Measures a step's gradients, once for each update, and judges each backward pass by them.

An update is expected after as many passes as the last had. Earlier passes are only tested for being finite,
as are those of a step that `every` leaves out. If the update comes early, the gradients are measured when the
loop is about to unscale, clip or apply them.
"""

from collections.abc import Callable, Collection, Sized
from functools import partial

from trialscope._watcher.backlog import Backlog
from trialscope._watcher.faults import FaultFinder
from trialscope._watcher.meter import Meter, Spoilage
from trialscope._watcher.overflows import Overflows
from trialscope._watcher.rest import Rest
from trialscope._watcher.step import Step
from trialscope.modes import ModeKeys


class Gradients:
    def __init__(
        self,
        meter: Meter,
        faults: FaultFinder,
        rest: Rest,
        backlog: Backlog,
        optimizers: Sized,
        may_stop: bool,
    ) -> None:
        self._meter, self._faults, self._rest, self._backlog = meter, faults, rest, backlog
        self._optimizers, self._may_stop = optimizers, may_stop
        self._overflows = Overflows()
        self._usual_passes = 0
        self._were_changed_unheard = False

    def after_pass(self, step: Step, arrivals: Collection[int], has_closure: bool, has_stepped: bool) -> None:
        """`has_stepped` if an optimizer has, within the pass."""
        is_updating = has_closure or has_stepped
        meter, step.passes = self._meter, step.passes + 1
        step.moment = step.unmeasured_gradients = are_finite = None
        find_spoiled = meter.state.look_at_buffers(step)
        is_early = step.passes < self._usual_passes and not is_updating and len(self._optimizers) == 1
        if step.is_measured:
            meter.measure_weights(step)
            if is_early and not (step.gradients or step.fault or self._were_changed_unheard):
                step.unmeasured_gradients = meter.mark_gradients() if step.mode is ModeKeys.TRAIN else None
        if step.is_measured and step.unmeasured_gradients is None:
            self._measure(step, arrivals)
        else:
            are_finite = meter.test_gradients(arrivals if step.is_scaled else ())
        is_applied = has_closure or not self._optimizers
        if not meter.is_settled() and self._may_go_on(step, is_updating):
            step.moment = meter.keep_pass(step, needs_weights=not is_early)
        judge = partial(self._judge, step, arrivals, are_finite, find_spoiled, is_applied)
        if step.moment is not None:
            self._backlog.add(step, judge, step.moment)
        else:
            self._backlog.settle()
            judge()

    def measure_if_due(self, step: Step) -> None:
        """They are about to be changed, or the step to end."""
        mark, step.unmeasured_gradients = step.unmeasured_gradients, None
        if mark is None:
            return
        if self._meter.are_gradients_as_marked(step, mark):
            self._measure(step, step.arrivals)
        else:
            self._were_changed_unheard = True

    def note_update(self, step: Step) -> None:
        self._usual_passes = step.passes

    def collect_assigned(self, step: Step, optimizer: object, unscales: bool) -> None:
        """Those that no backward pass has put there."""
        if step.unmeasured_gradients is not None:
            self.measure_if_due(step)
        had_backward = step.trained is not None
        if not had_backward or step.current.is_reached:
            step.trained = step.current
            if not step.current.has_backward:  # its gradients were taken in another way
                step.backward_losses.clear()
                self._check_buffers(step)
        is_too_late = had_backward and (not step.is_measured or (step.is_partial and not step.gradients))
        if is_too_late or not self._are_wanted(step):  # they may have been clipped since
            return
        self._meter.measure_weights(step)
        if self._meter.measure_assigned_gradients(step, optimizer, unscales):
            self._faults.examine(step)

    def on_reduced(self, step: Step) -> None:
        may_overflow_unseen = not self._are_wanted(step) and step.is_scaled
        if may_overflow_unseen and self._fails_at_any_scale(step, not self._faults.has_finite_gradients()):
            self._rest.measure(step, self._faults.is_ruined)
        if step.is_measured:
            earlier = step.gradients if step.stepped else {}
            self._meter.measure_gradients(step, step.arrivals, step.is_scaled, only_arrivals=False)
            step.gradients = earlier | step.gradients
            self._faults.examine(step)
            if step.is_scaled and self._fails_at_any_scale(step, not step.has_finite_gradients()):
                self._faults.examine(step)

    def check_changed(self, step: Step) -> None:
        """For `stop_on`, since the loop may have spoiled them in place."""
        if step.fault is not None or step.is_scaled:
            return
        are_finite = self._meter.test_gradients()
        self._backlog.settle()
        if step.fault is None and not are_finite():
            self._rest.measure(step, self._faults.is_ruined)
            self._meter.measure_gradients(step, step.gradients, unscales=False, only_arrivals=False)
            self._faults.examine(step)

    def _may_go_on(self, step: Step, is_updating: bool) -> bool:
        """Before the pass is judged. One in eval mode may yet become part of another step."""
        is_last_chance = is_updating or (self._may_stop and not self._optimizers)
        return step.mode is ModeKeys.TRAIN and not is_last_chance and self._faults.is_calm(step)

    def _measure(self, step: Step, arrivals: Collection[int]) -> None:
        step.unmeasured_gradients, only_arrivals = None, len(self._optimizers) > 1 and bool(arrivals)
        self._meter.measure_gradients(step, arrivals, step.is_scaled, only_arrivals)

    def _judge(
        self,
        step: Step,
        arrivals: Collection[int],
        are_finite: Callable[[], bool] | None,
        find_spoiled: Spoilage,
        is_applied: bool,
    ) -> None:
        """With `are_finite` if they have only been tested."""
        faults, was_measured, spoiled = self._faults, step.is_measured, find_spoiled()
        is_suspect = are_finite is not None and self._is_suspect(step, are_finite())
        if spoiled:
            self._rest.keep(step, faults.is_ruined)
        if step.is_measured and not was_measured:
            self._meter.state.look_at_buffers(step)
        if is_suspect or (spoiled and not was_measured):
            self._measure(step, arrivals)
        if step.is_measured:
            faults.examine(step)  # while the weights are still those that went wrong
        has_figures = step.is_scaled and step.is_measured and (are_finite is None or is_suspect)
        if has_figures and self._fails_at_any_scale(step, not step.has_finite_gradients(arrivals)):
            faults.examine(step)
        if spoiled:
            faults.on_spoiled_buffers(step, spoiled)
        if is_applied:
            faults.weigh_update(step)

    def _is_suspect(self, step: Step, are_finite: bool) -> bool:
        """Of a pass whose gradients have only been tested. If so, the rest of the step has been measured."""
        loss, is_suspect = step.current.loss, not (are_finite or step.is_scaled)
        if not is_suspect and loss is not None:
            if not loss.measurement.is_finite:
                self._faults.examine(step)
                is_suspect = step.fault is not None
            is_suspect |= step.is_scaled and self._fails_at_any_scale(step, not are_finite)
        if is_suspect:
            self._rest.measure(step, self._faults.is_ruined)
        return is_suspect

    def _check_buffers(self, step: Step) -> None:
        find_spoiled, was_measured = self._meter.state.look_at_buffers(step), step.is_measured
        self._backlog.settle()
        if spoiled := find_spoiled():
            self._rest.keep(step, self._faults.is_ruined)
            if not was_measured:
                self._meter.state.look_at_buffers(step)
            self._faults.on_spoiled_buffers(step, spoiled)

    def _are_wanted(self, step: Step) -> bool:
        """A NaN has to be seen before the update, at the steps that `every` leaves out too."""
        if not step.is_measured and not step.is_scaled and not self._faults.has_finite_gradients():
            self._rest.measure(step, self._faults.is_ruined)
        return step.is_measured

    def _fails_at_any_scale(self, step: Step, has_overflowed: bool) -> bool:
        """After each scaled backward pass. Of a step's passes, only the first to overflow can be to blame."""
        if step.has_overflowed is None:
            self._overflows.count_step()
        if step.has_overflowed:
            return False
        step.has_overflowed = has_overflowed
        if not has_overflowed or step.fault or self._faults.is_ruined or not self._overflows.count_overflow():
            return False
        self._backlog.recall()
        step.futile_scale = self._meter.find_futile_scale()
        if step.futile_scale is not None:
            self._overflows.note_explained()
        return step.futile_scale is not None
