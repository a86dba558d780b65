"""`every`: one step in so many, for each optimizer when they take turns."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from torch.optim import Optimizer

_MOST_STEPS_IN_VAIN = 16


@dataclass
class _Turns:
    wait: int  # its steps until the next that is due
    last_step: int
    last_gap: int = 0

    def may_come_at(self, step: int) -> bool:
        """One that has long been idle is looked for only where its last gap would put it."""
        gap = step - self.last_step
        return gap <= _MOST_STEPS_IN_VAIN or gap == self.last_gap


class Cadence:
    def __init__(self, every: int, optimizers: list[Optimizer]) -> None:
        self._every, self._optimizers = every, optimizers
        self._turns: WeakKeyDictionary[Optimizer, _Turns] = WeakKeyDictionary()

    def is_due(self, mode_step: int) -> bool:
        return mode_step % self._every == 0

    @property
    def has_turns(self) -> bool:
        return self._every > 1 and len(self._optimizers) > 1

    def may_be_due(self, training_step: int) -> bool:
        """Whose turn it is shows only at the update, so a step is measured if it may be one that is due."""
        if not self.has_turns:
            return self.is_due(training_step)
        turns = [self._turns_of(each, training_step) for each in self._optimizers]
        return any(each.wait == 0 and each.may_come_at(training_step) for each in turns)

    def take_turn(self, optimizer: Optimizer, training_step: int, is_measured: bool) -> bool:
        """Whether the step is due for this optimizer. One that was not measured is made up for next time."""
        if not self.has_turns:
            return self.is_due(training_step)
        turns = self._turns_of(optimizer, training_step, is_new=True)
        turns.last_gap, turns.last_step = training_step - turns.last_step, training_step
        is_due = turns.wait == 0 and is_measured
        turns.wait = self._every - 1 if is_due else max(turns.wait - 1, 0)
        return is_due

    def _turns_of(self, optimizer: Optimizer, training_step: int, is_new: bool = False) -> _Turns:
        if optimizer not in self._turns:
            self._turns[optimizer] = _Turns(0 if is_new else -training_step % self._every, training_step - 1)
        return self._turns[optimizer]
