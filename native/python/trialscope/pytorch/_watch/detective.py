"""Looks at each step for an unexpected NaN or infinity. shared/check/non_finite/origin.h defines that.

The first of a run is reported, with evidence. It may do no harm, as in a batch that the loop drops, so one
that ruins the weights is reported too, and so is one that keeps coming back.
"""

from collections.abc import Callable, Container, Iterable
from typing import cast

from trialscope import _native
from trialscope._arrays import non_finite_flags
from trialscope.core.modes import ModeKeys
from trialscope.pytorch._watch import evidence
from trialscope.pytorch._watch.entries import Entry, Logged
from trialscope.pytorch._watch.parameters import ParameterMeter
from trialscope.pytorch._watch.passes import Forward, Pass
from trialscope.pytorch._watch.step import Fault, Step

_MOST_REPORTS = 4  # which bounds the evidence of a run that rolls back again and again
_LASTING_STEPS = 3


def _are_finite(entries: Iterable[Entry]) -> bool:
    return all(entry.measurement.is_finite for entry in entries)


def _model_losses(forwards: Iterable[Forward]) -> list[Entry]:
    return [each.loss for each in forwards if each.loss is not None]


def _was_replaced(forward: Forward | None, trained: Pass) -> bool:
    """Whether the loop could have trained on this call, and called the same model again instead."""
    if forward is None or forward.trail is None or forward.is_reached:
        return False
    return any(each.is_reached and each.source is forward.source for each in trained.forwards)


class Detective:
    def __init__(self, budget: int, parameters: ParameterMeter, measure_rest: Callable[[Step], None]) -> None:
        self._budget, self._parameters, self._measure_rest = budget, parameters, measure_rest
        # What each tensor has held in sound steps. What did no harm in evaluation may ruin a backward pass.
        self._usual_in_training: dict[str, int] = {}
        self._usual: dict[str, int] = {}
        self._has_seen_sound_step = False
        self._idle_losses: set[str] = set()  # which are not finite, and have harmed no gradient
        self._kinds_seen = self._reports = self._faulty_steps_in_a_row = 0
        self._is_ruined = False

    def is_suspect(self, entry: Entry) -> bool:
        return (
            not entry.measurement.is_finite
            and non_finite_flags(entry.measurement) & ~self._usual_in_training.get(entry.name, 0) != 0
        )

    def examine_calls(self, step: Step) -> None:
        """Of the calls that have returned, before any is let go. Every reading must have been delivered."""
        for forward in step.current.take_unexamined() if step.fault is None else ():
            forward.sift()
            if _are_finite(forward.model_outputs) and _are_finite(_model_losses([forward])):
                continue
            if forward in step.current.forwards and self._find_in_call(step, forward) is not None:
                self._measure_rest(step)
                self._note(step, self._find_in_call(step, forward), forward)
                return

    def examine(self, step: Step) -> None:
        """Every reading must have been delivered. It may be called again when more is known of the step."""
        self.examine_calls(step)
        if step.fault is not None:
            self._follow_up(step, step.fault)
        elif self._find(step, step.shown.counted()) is not None:
            self._measure_rest(step)
            self._note(step, self._find(step, step.shown.counted()))

    def weigh_update(self, step: Step) -> None:
        """Just before it, when the weights are still those that went wrong."""
        fault = step.fault
        is_in_gradients = not (step.is_scaled or step.has_finite_gradients())
        if fault is not None and not fault.is_fatal and is_in_gradients:
            fault.is_fatal = not self._parameters.has_finite_gradients()  # the loop may have mended them
            self._report_if_news(step, fault)
            self._is_ruined |= fault.is_fatal

    def close(self, step: Step) -> None:
        fault = step.fault
        losses = [*step.logged_losses(), *_model_losses(step.shown.counted())]
        self._idle_losses -= {entry.name for entry in losses if entry.measurement.is_finite}
        if fault is not None and fault.origin.role == "loss" and not fault.is_fatal:
            self._idle_losses.add(fault.origin.name)
        if step.mode is ModeKeys.TRAIN:
            is_faulty = fault is not None and not fault.is_dropped
            self._faulty_steps_in_a_row = self._faulty_steps_in_a_row + 1 if is_faulty else 0
        if fault is not None:
            self._is_ruined |= fault.is_fatal
        elif step.is_measured and (step.gradients or losses):
            self._is_ruined &= not step.gradients
            self._learn(step)

    def _note(self, step: Step, origin: Entry | None, forward: Forward | None = None) -> None:
        if origin is None:
            return
        failed = step.shown if forward is None else step.current
        if forward is not None and forward is not failed.forwards[-1]:
            step.current = failed.split_after(forward)
            step.trained = step.current if step.trained is failed else step.trained
        trained_before = None if step.trained is step.current else step.trained
        fault = Fault(origin, failed, forward, trained_before, set(step.logged_losses()))
        fault.is_fatal = origin.role in ("weight", "bias")
        kinds = non_finite_flags(origin.measurement)
        fault.is_first, self._kinds_seen = not kinds & self._kinds_seen, self._kinds_seen | kinds
        failed.close(forward)
        step.fault = fault
        self._report_if_news(step, fault)

    def _follow_up(self, step: Step, fault: Fault) -> None:
        has_gone_on = step.trained not in (None, fault.failed, fault.trained_before)
        may_be_cleared = has_gone_on or fault.origin.role == "gradient"
        if not fault.is_dropped and may_be_cleared and step.gradients and step.has_finite_gradients():
            self._drop(step, fault)
        if has_gone_on and step.trained is not None and not (step.is_scaled or step.has_finite_gradients()):
            self._look_past(step, fault, step.trained)
        elif fault.origin.role == "gradient" and not fault.is_dropped:
            origin = self._find(step, fault.failed.counted())
            if origin is not None and origin.role == "loss":  # it was logged late
                evidence.blame_loss(fault, origin)

    def _drop(self, step: Step, fault: Fault) -> None:
        fault.is_dropped = True
        evidence.forget_gradients(fault)
        if not _are_finite(step.model_losses.entries) and step.trained is not None:
            step.model_losses = Logged()
            for loss in _model_losses(each for each in step.trained.forwards if each.is_reached):
                step.model_losses.add(loss)

    def _look_past(self, step: Step, earlier: Fault, trained: Pass) -> None:
        """A later batch of the same step may go wrong too, and be trained on.

        But a call that no backward pass reached can still reach the loss, as a teacher's or a target does.
        """
        if not earlier.is_dropped and not _was_replaced(earlier.forward, trained):
            return
        origin = self._find(step, trained.counted(), earlier.known_losses)
        has_loss = bool(_model_losses(trained.counted()) or set(step.logged_losses()) - earlier.known_losses)
        if origin is None or not (
            earlier.is_dropped or (has_loss if origin.role == "gradient" else origin.role != "loss")
        ):
            return
        step.fault, step.dropped_origin = None, step.dropped_origin or earlier.origin
        self._note(step, origin)
        if (fault := cast(Fault | None, step.fault)) is not None:
            fault.is_fatal |= earlier.is_fatal
            self._report_if_news(step, fault, is_news=earlier.evidence is not None)  # which it replaces

    def _report_if_news(self, step: Step, fault: Fault, is_news: bool = False) -> None:
        is_lasting = step.mode is ModeKeys.TRAIN and self._faulty_steps_in_a_row == _LASTING_STEPS - 1
        is_worse = (fault.is_fatal or is_lasting) and not self._is_ruined and self._reports < _MOST_REPORTS
        if fault.evidence is None and (is_news or is_worse or self._reports == 0):
            parameters = [] if step.stepped else self._parameters.of_module(fault.origin.module)
            fault.evidence = evidence.gather(fault, parameters, self._budget)
            self._reports += 1

    def _learn(self, step: Step) -> None:
        self._has_seen_sound_step = True
        is_training = step.mode is ModeKeys.TRAIN or step.trained is not None
        for forward in step.shown.counted():
            for entry in forward.entries:
                if not entry.measurement.is_finite:
                    for usual in (self._usual, self._usual_in_training) if is_training else (self._usual,):
                        usual[entry.name] = usual.get(entry.name, 0) | non_finite_flags(entry.measurement)

    def _find_in_call(self, step: Step, forward: Forward) -> Entry | None:
        forwards = step.current.counted(forward)
        return self._origin_among(step, forwards[: forwards.index(forward) + 1], _model_losses([forward]), [])

    def _find(self, step: Step, forwards: list[Forward], besides: Container[Entry] = ()) -> Entry | None:
        losses = [
            *_model_losses(forwards),
            *(entry for entry in step.logged_losses() if entry not in besides),
        ]
        return self._origin_among(step, forwards, losses, step.gradient_entries())

    def _origin_among(
        self, step: Step, forwards: list[Forward], losses: list[Entry], gradients: Iterable[Entry]
    ) -> Entry | None:
        entries = [*step.weights.values()]
        for forward in forwards:
            forward.sift()
            entries += forward.entries
        entries += (entry for entry in losses if entry.name not in self._idle_losses)
        entries += gradients
        found = [(order, entry) for order, entry in enumerate(entries) if not entry.measurement.is_finite]
        if not found:
            return None
        usual = self._usual_in_training if step.mode is ModeKeys.TRAIN else self._usual
        outputs = {entry for forward in forwards for entry in forward.model_outputs}
        suspects = tuple(
            (
                entry.role,
                order,
                non_finite_flags(entry.measurement),
                usual.get(entry.name, 0),
                not self._has_seen_sound_step,
                entry in outputs,
            )
            for order, entry in found
        )
        place = _native.find_origin(suspects, not step.is_scaled)
        return None if place is None else found[place][1]
