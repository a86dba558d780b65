"""Looks at each step of a watched Keras model for a fault. shared/check/non_finite/origin.h defines that."""

from trialscope import _native
from trialscope._arrays import non_finite_flags
from trialscope.core._array_hook import Label
from trialscope.keras._taps import PREDICTIONS

Measured = dict[Label, _native.Measurement]

# Each kind has its own allowance, so that harmless events cannot use up the fatal one's.
_MOST_HARMLESS_EVENTS = 3
_MOST_HARMFUL_EVENTS = 8
# A loss scaler skips a faulty step, so the fault does harm only by staying.
_LASTING_STEPS = 3


class Detective:
    def __init__(self) -> None:
        # What each tensor has held in sound steps. What did no harm in evaluation may ruin a backward pass.
        self._usual_in_training: dict[str, int] = {}
        self._usual: dict[str, int] = {}
        self._has_seen_sound_step = False
        self._faulty_steps = {True: 0, False: 0}  # in a row, by whether they are of training
        self._events_left = {True: _MOST_HARMFUL_EVENTS, False: _MOST_HARMLESS_EVENTS}  # by harm
        self._is_spoiled = False
        self.wants_next_step = False  # since this one was not recorded, and went wrong

    def is_in_fault(self, is_training: bool) -> bool:
        return self._faulty_steps[is_training] > 0

    def examine(
        self, measured: Measured, is_training: bool, is_recorded: bool, is_scaled: bool
    ) -> Label | None:
        """Gives the step's origin, if that begins an event that is worth telling of."""
        origin = self._find_origin(measured, is_training, is_scaled)
        if origin is None:
            if is_recorded or any(label.role == "loss" for label in measured):
                self._faulty_steps[is_training] = 0
                self._is_spoiled &= not is_training
            if is_recorded:
                self._learn(measured, is_training)
            self.wants_next_step = False
            return None
        was_missed, self._faulty_steps[is_training] = (
            self.wants_next_step,
            self._faulty_steps[is_training] + 1,
        )
        steps = self._faulty_steps[is_training]
        is_harmful = is_training and (
            origin.role in ("weight", "bias")
            or steps >= _LASTING_STEPS
            or (not is_scaled and _spoils_update(measured))
        )
        is_news = not self._is_spoiled and (is_harmful or steps == 1 or was_missed)
        is_told = is_news and self._events_left[is_harmful] > 0
        self.wants_next_step = not is_recorded and is_training and not self._is_spoiled
        if is_told:
            self._events_left[is_harmful] -= 1
        self._is_spoiled |= is_harmful and is_recorded
        return origin if is_told else None

    def _find_origin(self, measured: Measured, is_training: bool, is_scaled: bool) -> Label | None:
        usual = self._usual_in_training if is_training else self._usual
        found = [(order, *each) for order, each in enumerate(measured.items()) if not each[1].is_finite]
        suspects = tuple(
            (
                label.role,
                order,
                non_finite_flags(figures),
                usual.get(label.name, 0),
                not self._has_seen_sound_step,
                label == PREDICTIONS,
            )
            for order, label, figures in found
        )
        place = _native.find_origin(suspects, not is_scaled) if found else None
        return None if place is None else found[place][1]

    def _learn(self, measured: Measured, is_training: bool) -> None:
        self._has_seen_sound_step = True
        for label, figures in measured.items():
            if not figures.is_finite:
                for usual in (self._usual, self._usual_in_training) if is_training else (self._usual,):
                    usual[label.name] = usual.get(label.name, 0) | non_finite_flags(figures)


def _spoils_update(measured: Measured) -> bool:
    """With no gradients to go by, a fault in training is taken to."""
    gradients = [figures for label, figures in measured.items() if label.role == "gradient"]
    return not gradients or not all(each.is_finite for each in gradients)
