"""`every`: one step in so many, counted for each optimizer when several alternate."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

_MOST_STEPS_IN_VAIN = 16


@dataclass
class _Countdown:
    wait: int  # an optimizer's steps until the next that is due
    last_step: int
    last_gap: int = 0

    def may_come_at(self, step: int) -> bool:
        """One that has long been idle is looked for only where its last gap would put it."""
        gap = step - self.last_step
        return gap <= _MOST_STEPS_IN_VAIN or gap == self.last_gap


class StepSampler:
    def __init__(self, every: int, optimizers: Sequence[object]) -> None:
        self._every, self._optimizers = every, optimizers
        self._countdowns: WeakKeyDictionary[object, _Countdown] = WeakKeyDictionary()

    def is_due(self, mode_step: int) -> bool:
        return mode_step % self._every == 0

    def may_be_due(self, training_step: int) -> bool:
        """Which optimizer steps shows only at the update, so a step that may be due is measured."""
        if self._every == 1 or len(self._optimizers) < 2:
            return self.is_due(training_step)
        countdowns = [self._countdown_of(each, training_step) for each in self._optimizers]
        return any(each.wait == 0 and each.may_come_at(training_step) for each in countdowns)

    def count_update(self, optimizer: object, training_step: int, is_measured: bool) -> bool:
        """Whether the step is due for this optimizer. One that was not measured is made up for next time."""
        if self._every == 1 or len(self._optimizers) < 2:
            return self.is_due(training_step)
        countdown = self._countdown_of(optimizer, training_step, is_new=True)
        countdown.last_gap, countdown.last_step = training_step - countdown.last_step, training_step
        is_due = countdown.wait == 0 and is_measured
        countdown.wait = self._every - 1 if is_due else max(countdown.wait - 1, 0)
        return is_due

    def _countdown_of(self, optimizer: object, training_step: int, is_new: bool = False) -> _Countdown:
        if optimizer not in self._countdowns:
            wait = 0 if is_new else -training_step % self._every
            self._countdowns[optimizer] = _Countdown(wait, training_step - 1)
        return self._countdowns[optimizer]
