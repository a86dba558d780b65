"""Tapes that take turns, as a GAN's may, are a step each. An interval could then miss one for good."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from trialscope._schedule import Schedule
from trialscope.core._array_hook import Label
from trialscope.core.modes import ModeKeys

# A loop that makes new variables at every step has no turns to keep.
_MOST_PLAYERS = 8


class TapeOwner(NamedTuple):
    """What a wrapped tape asks of its hook."""

    begin_step: Callable[[], bool]  # gives whether the step may be saved
    player_of: Callable[[Iterable[object]], int | None]
    take_turn: Callable[[int | None], bool]  # gives whether it is saved
    state: Callable[[], list[tuple[Label, Any]]]  # the optimizer's variables
    record: Callable[[list[tuple[Label, Any]]], None]


class Turns:
    """A player is a set of variables whose gradients are taken together. Each is owed what has come due."""

    def __init__(self) -> None:
        self._players: list[set[int]] = []
        self._owed: dict[tuple[ModeKeys, int], set[str]] = {}
        self._ever_due: dict[ModeKeys, set[str]] = {}

    def player_of(self, variables: Iterable[object]) -> int | None:
        ids = set(map(id, variables))
        for player, known in enumerate(self._players):
            if not known.isdisjoint(ids):
                return player
        if not ids or len(self._players) == _MOST_PLAYERS:
            return None
        self._players.append(ids)
        return len(self._players) - 1

    def begin_step(self, mode: ModeKeys, schedule: Schedule) -> bool:
        """Whether the step may be saved, which depends on whose turn it proves to be."""
        self._ever_due.setdefault(mode, set()).update(schedule.due)
        owed = [collections for (each, _), collections in self._owed.items() if each is mode]
        for collections in owed:
            collections.update(schedule.due)
        return schedule.is_due or any(owed)

    def take_turn(self, player: int | None, mode: ModeKeys, schedule: Schedule) -> None:
        if player is not None:
            schedule.add_due(self._owed.get((mode, player), self._ever_due.get(mode, ())))
            self._owed[mode, player] = set()
