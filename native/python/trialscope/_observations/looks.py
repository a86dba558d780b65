"""When the program is observed: in its first steps, when its manner changes, and ever more seldom after."""

from collections import Counter
from collections.abc import Callable, Hashable

from trialscope._observations.log import Look, ObservationLog

_FIRST_UPDATES, _LATER_UPDATES = 10, 3
_JUDGED_UPDATES = (2, 4)  # and the last of each look
_SECOND_LOOK, _GROWTH, _LONGEST_GAP = 32, 4, 8192  # in updates
_MOST_PASSES = 256  # in a look, of a loop that updates seldom or never
_LOOKS_PER_CHANGE = 2


class Looks:
    def __init__(self, log: ObservationLog, on_change: Callable[[], None]) -> None:
        """`on_change` is called when a look has begun or ended."""
        self._log, self._on_change = log, on_change
        self.is_on = False
        self.count = 0  # of looks, with the present one
        self.updates = 0
        self.has_hand_update = False  # since the last pass, in a loop with no optimizer
        self._last_update = 0  # of the present look
        self._next_regular = _SECOND_LOOK
        self._passes = 0
        self._manner: Hashable = None
        self._changes: Counter[Hashable] = Counter()

    def begin(self) -> None:
        """Or makes the present one last for some more updates."""
        self._last_update = max(self._last_update, _FIRST_UPDATES, self.updates + _LATER_UPDATES)
        if not self.is_on and not self._log.is_full:
            self.is_on, self._passes = True, 0
            self.count += 1
            self._log.note(Look(updates=self.updates))
            self._on_change()

    def end(self) -> None:
        if self.is_on:
            self.is_on = False
            self._log.is_due = True
            self._on_change()

    def note_manner(self, manner: Hashable) -> bool:
        """In which the model is called. Whether it is a change that is worth a look, as an evaluation is."""
        if manner == self._manner:
            return False
        change, self._manner = (self._manner, manner), manner
        self._changes[change] += 1
        if is_news := self._changes[change] <= _LOOKS_PER_CHANGE:
            self.begin()
        return is_news

    def count_pass(self) -> None:
        self._passes += 1
        if self.has_hand_update:
            self.has_hand_update = False
            self.count_update()
        if self._passes >= _MOST_PASSES or self._log.is_full:
            self.end()

    def count_update(self) -> None:
        self.updates += 1
        if self.updates in _JUDGED_UPDATES:
            self._log.is_due = True
        if self.updates == self._next_regular:
            self._next_regular += min(self.updates * (_GROWTH - 1), _LONGEST_GAP)
            self.begin()
        elif self.is_on and (self.updates >= self._last_update or self._log.is_full):
            self.end()
