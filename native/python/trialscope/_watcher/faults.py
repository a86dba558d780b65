"""Looks at each step for an unexpected NaN or infinity. shared/check/non_finite/origin.h defines that.

The first of a run is reported, with evidence. It may do no harm, as in a batch that the loop drops, so one
that ruins the weights is reported too, and so is one that keeps coming back.
"""

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from trialscope._arrays import non_finite_flags
from trialscope._native import are_finite, find_origin
from trialscope._recorder.labels import LOSS, Label
from trialscope._trace.facts import Trace
from trialscope._watcher import evidence
from trialscope._watcher.backlog import Backlog
from trialscope._watcher.entries import Entry, LoggedValues
from trialscope._watcher.losses import LossSeries
from trialscope._watcher.meter import Meter
from trialscope._watcher.passes import ForwardPass, ModelCall
from trialscope._watcher.rest import Rest
from trialscope._watcher.step import Fault, Spoiled, Step
from trialscope.modes import ModeKeys

_LASTING_STEPS = 3


class ReportLimits(NamedTuple):
    """They bound the evidence of a run that goes wrong again and again."""

    harmless: int  # after this many reports, only a fault that does harm gets one
    total: int


def _model_losses(calls: Iterable[ModelCall]) -> list[Entry]:
    return [each.loss for each in calls if each.loss is not None]


def _is_all_finite(step: Step) -> bool:
    """Of all that could be a fault's origin, which spares most steps the search."""
    entries, current, trained = step.gradient_entries(), step.current, step.trained
    entries += step.weights.values()
    for each in (current,) if trained is None or trained is current else (current, trained):
        if each.loss is not None:
            entries.append(each.loss)
        for call in each.calls:
            if call.surplus:
                return False
            entries += call.entries
            if call.loss is not None:
                entries.append(call.loss)
    for logged in step.logged.values():
        entries += logged.entries
    return are_finite(entries)


def _was_replaced(call: ModelCall | None, trained: ForwardPass) -> bool:
    """Whether the loop could have trained on this call, and called the same model again instead."""
    if call is None or call.marker is None or call.is_reached:
        return False
    return any(each.is_reached and each.source is call.source for each in trained.calls)


def _losses_of(step: Step) -> list[Entry]:
    losses = [*step.logged_losses(), *_model_losses(step.shown.counted())]
    if step.shown.loss is not None and LOSS.name not in step.logged:
        losses.append(step.shown.loss)
    return losses


def _suspect_pass(step: Step) -> ForwardPass:
    """A loop may log or test a later batch's loss before a backward pass has shown that it counts."""
    current, shown = step.current, step.shown
    if current is shown or current.is_spent or not current.tracks_gradients:
        return shown
    was_sound = shown.loss is not None and shown.loss.measurement.is_finite
    return current if current.loss or (was_sound and not are_finite(step.logged_losses())) else shown


class FaultFinder:
    def __init__(self, meter: Meter, budget: int, limits: ReportLimits, rest: Rest, backlog: Backlog) -> None:
        self._meter, self._budget, self._limits = meter, budget, limits
        self._rest, self._backlog = rest, backlog
        # What each tensor has held in sound steps. What did no harm in evaluation may ruin a backward pass.
        self._usual_in_training: dict[str, int] = {}
        self._usual: dict[str, int] = {}
        self._has_seen_sound_step = False
        self._idle_losses: set[str] = set()  # which are not finite, and have harmed no gradient
        self._kinds_seen = self._reports = 0
        self._faulty_in_a_row = dict.fromkeys(ModeKeys, 0)
        self._lacks_evidence = False  # the last step went wrong, and had not been measured
        self._update_trace: Trace | None = None  # of one that spoiled the weights, which the next step shows
        self._spoiled_roles: set[str] = set()
        self._spoiled_weights: set[str] = set()  # by an update, so that their -inf is no mask
        self.is_ruined = False
        self.loss_series = LossSeries()

    def is_suspect(self, entry: Entry) -> bool:
        return (
            not entry.measurement.is_finite
            and non_finite_flags(entry.measurement) & ~self._usual_in_training.get(entry.label.name, 0) != 0
        )

    def is_calm(self, step: Step) -> bool:
        """Whether what comes next in it may be presumed sound."""
        return not (step.fault or step.spoiled or self.is_ruined or self._faulty_in_a_row[step.mode])

    def has_finite_gradients(self) -> bool:
        """The model's own, as they are now. It waits for their device."""
        self._backlog.recall()
        verdict = self._meter.test_gradients()
        self._backlog.settle()
        return verdict()

    def examine_calls(self, step: Step) -> None:
        """Of the calls that have returned, before any is let go."""
        self._backlog.settle()
        for call in step.current.take_unexamined() if step.fault is None else ():
            call.drop_surplus()
            if are_finite(call.model_outputs) and (call.loss is None or call.loss.measurement.is_finite):
                continue
            if call in step.current.calls and self._find_in_call(step, call) is not None:
                self._rest.measure(step, self.is_ruined)
                self._note(step, self._find_in_call(step, call), step.current, call)
                return

    def examine(self, step: Step) -> None:
        """It may be called again when more is known of the step."""
        self._backlog.settle()
        if step.fault is None and _is_all_finite(step):
            step.current.take_unexamined()
            return
        self.examine_calls(step)
        if step.fault is not None:
            self._follow_up(step, step.fault)
        elif self._find(step, failed := _suspect_pass(step)) is not None:
            self._rest.measure(step, self.is_ruined)
            self._note(step, self._find(step, failed), failed)

    def weigh_update(self, step: Step, may_be_mended: bool = True) -> None:
        """Just before it, when the weights are still those that went wrong."""
        fault = step.fault
        if fault is not None and not (fault.is_fatal or step.is_scaled or step.has_finite_gradients()):
            fault.is_fatal = not (may_be_mended and self.has_finite_gradients())
            self._report_if_news(step, fault)
            self.is_ruined |= fault.is_fatal

    def weigh_whole_step(self, step: Step) -> None:
        """Its update is past. With no gradients to go by, a fault in training is taken to have spoiled it."""
        is_spoiled = not step.is_scaled and not (step.gradients and step.has_finite_gradients())
        if step.fault is not None and step.mode is ModeKeys.TRAIN and is_spoiled:
            step.fault.is_fatal = True
            self._report_if_news(step, step.fault)

    def on_spoiled_buffers(self, step: Step, labels: Sequence[Label]) -> None:
        """After a training pass and before the update. The step is kept, and has them."""
        if self._is_first_spoiled(step, labels[0]):
            step.spoiled = Spoiled(labels[0], self._meter.trace_buffer(labels[0]))

    def on_spoiled_update(self, step: Step, optimizer: object, labels: list[Label]) -> None:
        """Right after it. The step is kept, and has the state. The next is measured, and has the weights."""
        weight = next((each for each in labels if each.role != "optimizer_state"), None)
        state = next((each for each in labels if each.role == "optimizer_state"), None)
        is_explained = self.is_ruined or (step.fault is not None and step.fault.is_fatal)
        if weight is not None and not is_explained:
            self._update_trace = self._meter.trace_update(optimizer, weight)
            if self._update_trace is not None and self._update_trace.origin is not None:
                self._spoiled_weights.add(weight.name)
        elif is_explained:
            self._spoiled_weights.update(each.name for each in labels if each.role != "optimizer_state")
        if state is not None and self._is_first_spoiled(step, state):
            step.spoiled = Spoiled(
                state, self._meter.trace_update(optimizer, state), is_told=weight is not None
            )

    def _is_first_spoiled(self, step: Step, label: Label) -> bool:
        """Of its role in the run, with no fault of the pass to account for it."""
        if step.fault is not None or step.spoiled is not None or self.is_ruined:
            return False
        is_first = label.role not in self._spoiled_roles
        self._spoiled_roles.add(label.role)
        return is_first

    def is_in_fault(self, mode: ModeKeys) -> bool:
        """As of the last finished step of that mode that could tell."""
        return self._faulty_in_a_row[mode] > 0

    def conclude(self, step: Step) -> None:
        """Once for each step, when it is first finished."""
        fault = step.fault
        if fault is None and step.is_inconclusive:
            return
        losses = _losses_of(step) if self._idle_losses or not step.gradients else []
        if self._idle_losses:
            self._idle_losses -= {entry.label.name for entry in losses if entry.measurement.is_finite}
        is_faulty = fault is not None and not fault.is_dropped
        self._faulty_in_a_row[step.mode] = self._faulty_in_a_row[step.mode] + 1 if is_faulty else 0
        self._lacks_evidence = is_faulty and step.mode is ModeKeys.TRAIN and not step.is_measured
        if fault is not None:
            if fault.origin.label.role == "loss" and not (fault.is_fatal or step.has_overflowed):
                self._idle_losses.add(fault.origin.label.name)
            self.is_ruined |= fault.is_fatal and step.is_measured
        elif step.whole is not None or (step.is_measured and (step.gradients or losses)):
            is_trained = step.mode is ModeKeys.TRAIN if step.whole is not None else bool(step.gradients)
            self.is_ruined &= not is_trained
            if step.is_measured:
                self._learn(step)

    def _note(
        self, step: Step, origin: Entry | None, failed: ForwardPass, call: ModelCall | None = None
    ) -> Fault | None:
        if origin is None:
            return None
        if call is not None and call is not failed.calls[-1]:
            step.current = failed.split_after(call)
            step.trained = step.current if step.trained is failed else step.trained
        trained_before = None if step.trained is step.current else step.trained
        fault = Fault(origin, failed, call, trained_before, set(step.logged_losses()))
        fault.is_fatal = origin.label.role in ("weight", "bias")
        self._backlog.recall()
        fault.held_pass = self._meter.hold_pass()
        if origin is failed.loss and failed.has_backward and not fault.known_losses:
            fault.awaits_log = bool(self.loss_series.logged) and LOSS.name not in self.loss_series.logged
        kinds = non_finite_flags(origin.measurement)
        fault.is_first, self._kinds_seen = not kinds & self._kinds_seen, self._kinds_seen | kinds
        failed.close(call)
        step.fault = fault
        self._report_if_news(step, fault)
        return fault

    def _follow_up(self, step: Step, fault: Fault) -> None:
        has_gone_on = step.trained not in (None, fault.failed, fault.trained_before)
        # A gradient that is not finite may have gone into another worker's shard.
        is_in_gradient = fault.origin.label.role == "gradient"
        may_be_cleared = not step.has_gradient_shards if is_in_gradient else has_gone_on
        if not fault.is_dropped and may_be_cleared and step.gradients and step.has_finite_gradients():
            self._drop(step, fault)
        if has_gone_on and step.trained is not None and not (step.is_scaled or step.has_finite_gradients()):
            self._look_past(step, fault, step.trained)
        elif (fault.origin.label.role == "gradient" or fault.awaits_log) and not fault.is_dropped:
            origin = self._find(step, fault.failed)
            if origin is not None and origin.label.role == "loss":  # it was logged late
                evidence.blame_loss(fault, origin)
        fault.awaits_log = fault.awaits_log and not step.logged_losses()

    def _drop(self, step: Step, fault: Fault) -> None:
        fault.is_dropped = True
        evidence.forget_gradients(fault)
        step.backward_losses.drop_non_finite()
        if not are_finite(step.model_losses.entries) and step.trained is not None:
            step.model_losses = LoggedValues()
            for loss in _model_losses(each for each in step.trained.calls if each.is_reached):
                step.model_losses.add(loss)

    def _look_past(self, step: Step, earlier: Fault, trained: ForwardPass) -> None:
        """A later batch of the same step may go wrong too, and be trained on.

        But a call that no backward pass reached can still reach the loss, as a teacher's or a target does.
        """
        is_past = earlier.is_dropped or earlier.failed.was_given_up
        if not is_past and not _was_replaced(earlier.call, trained):
            return
        origin = self._find(step, trained, earlier.known_losses)
        newly_logged = set(step.logged_losses()) - earlier.known_losses
        has_loss = bool(trained.loss or _model_losses(trained.counted()) or newly_logged)
        if origin is None or not (
            is_past or (has_loss if origin.label.role == "gradient" else origin.label.role != "loss")
        ):
            return
        step.fault, step.dropped_origin = None, step.dropped_origin or earlier.origin
        if (fault := self._note(step, origin, trained)) is not None:
            fault.is_fatal |= earlier.is_fatal
            self._report_if_news(step, fault, is_news=earlier.evidence is not None)  # which it replaces

    def _report_if_news(self, step: Step, fault: Fault, is_news: bool = False) -> None:
        in_a_row = self._faulty_in_a_row[step.mode]
        is_lasting = step.mode is ModeKeys.TRAIN and in_a_row == _LASTING_STEPS - 1
        if fault.is_fatal or is_lasting or step.futile_scale is not None:
            limit = self._limits.total
        else:
            limit = self._limits.harmless if in_a_row == 0 or self._lacks_evidence else 0
        if fault.evidence is None and (is_news or (self._reports < limit and not self.is_ruined)):
            self._backlog.recall()
            fault.evidence = evidence.gather(step, fault, self._meter, self._budget)
            is_in_weights = step.whole is None and self._may_be_of_update(fault.origin)
            known = self._update_trace if is_in_weights else None
            fault.trace = known or self._meter.trace(step, fault)
            self._update_trace = None
            self._reports += 1

    def _may_be_of_update(self, origin: Entry) -> bool:
        """Of a mask that the loop set, the pass shows what harm it did."""
        is_mask = origin.measurement.nan == 0 and origin.label.name not in self._spoiled_weights
        return origin.label.role in ("weight", "bias") and not is_mask

    def _learn(self, step: Step) -> None:
        self._has_seen_sound_step = True
        is_training = step.mode is ModeKeys.TRAIN or step.trained is not None
        entries = [*step.weights.values()]
        for call in step.shown.counted():
            entries += call.entries
        if are_finite(entries):
            return
        for entry in (each for each in entries if not each.measurement.is_finite):
            name, flags = entry.label.name, non_finite_flags(entry.measurement)
            for usual in (self._usual, self._usual_in_training) if is_training else (self._usual,):
                usual[name] = usual.get(name, 0) | flags

    def _find_in_call(self, step: Step, call: ModelCall) -> Entry | None:
        calls = step.current.counted(call)
        return self._origin_among(step, calls[: calls.index(call) + 1], _model_losses([call]), [])

    def _find(self, step: Step, failed: ForwardPass, besides: Container[Entry] = ()) -> Entry | None:
        calls = failed.counted()
        losses = _model_losses(calls) + [entry for entry in step.logged_losses() if entry not in besides]
        losses += [] if failed.loss is None else [failed.loss]
        return self._origin_among(step, calls, losses, step.gradient_entries())

    def _origin_among(
        self, step: Step, calls: list[ModelCall], losses: list[Entry], gradients: Iterable[Entry]
    ) -> Entry | None:
        entries = [*step.weights.values()]
        for call in calls:
            call.drop_surplus()
            entries += call.entries
        entries += [entry for entry in losses if entry.label.name not in self._idle_losses]
        entries += gradients
        if are_finite(entries):
            return None
        found = [(order, entry) for order, entry in enumerate(entries) if not entry.measurement.is_finite]
        usual = self._usual_in_training if step.mode is ModeKeys.TRAIN else self._usual
        outputs = {entry for call in calls for entry in call.model_outputs}
        suspects = tuple(
            (
                entry.label.role,
                order,
                non_finite_flags(entry.measurement),
                usual.get(entry.label.name, 0),
                not self._has_seen_sound_step,
                entry in outputs,
                entry.label.name in self._spoiled_weights,
            )
            for order, entry in found
        )
        place = find_origin(suspects, step.counts_gradients)
        return None if place is None else found[place][1]
