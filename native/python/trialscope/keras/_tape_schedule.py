"""smdebug's schedule for tapes that alternate, as a GAN's may.

They are a step each, so an interval could miss one of them for good.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from trialscope._recorder.labels import Label
from trialscope.core._schedule import Schedule
from trialscope.modes import ModeKeys

# A loop that makes new variables at every step has no lasting groups.
_MOST_GROUPS = 8


class TapeOwner(NamedTuple):
    """What a wrapped tape asks of its hook."""

    begin_step: Callable[[], bool]  # gives whether the step may be saved
    group_of: Callable[[Iterable[object]], int | None]
    is_saved: Callable[[int | None], bool]  # once the step's group is known
    state: Callable[[], list[tuple[Label, Any]]]  # the optimizer's variables
    record: Callable[[list[tuple[Label, Any]]], None]


class TapeSchedule:
    """A group is a set of variables whose gradients are taken together. Each is owed what has come due."""

    def __init__(self) -> None:
        self._groups: list[set[int]] = []
        self._owed: dict[tuple[ModeKeys, int], set[str]] = {}
        self._ever_due: dict[ModeKeys, set[str]] = {}

    def group_of(self, variables: Iterable[object]) -> int | None:
        ids = set(map(id, variables))
        for group, known in enumerate(self._groups):
            if not known.isdisjoint(ids):
                return group
        if not ids or len(self._groups) == _MOST_GROUPS:
            return None
        self._groups.append(ids)
        return len(self._groups) - 1

    def begin_step(self, mode: ModeKeys, schedule: Schedule) -> bool:
        """Whether the step may be saved, which depends on which group it proves to be of."""
        self._ever_due.setdefault(mode, set()).update(schedule.due)
        owed = [collections for (each, _), collections in self._owed.items() if each is mode]
        for collections in owed:
            collections.update(schedule.due)
        return schedule.is_due or any(owed)

    def add_owed(self, group: int | None, mode: ModeKeys, schedule: Schedule) -> None:
        if group is not None:
            schedule.add_due(self._owed.get((mode, group), self._ever_due.get(mode, ())))
            self._owed[mode, group] = set()
