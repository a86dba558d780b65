"""Observations, and those that wait for a step to be stored with.

docs/format.md describes the stored form, in which the members' names are in camel case.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

from trialscope._trace.documents import Document
from trialscope._trace.sources import SourceLine

_MOST_WAITING = 4096


@dataclass(kw_only=True)
class Observation:
    """It holds plain values alone, and is not changed once it has been noted."""

    kind: ClassVar[str]
    source: SourceLine | None = None  # the user's innermost line
    library: SourceLine | None = None  # that it led to
    step: int | None = None  # global. What comes between two steps goes with the earlier
    times: int | None = field(default=None, compare=False)  # in a row, if more than once


@dataclass(kw_only=True)
class Look(Observation):
    """Begins a stretch in which nothing was missed."""

    kind = "look"
    updates: int  # of the model, in this attempt so far


def to_json(observations: list[Observation]) -> str:
    document = Document()
    listed = [{"kind": each.kind} | document.members_of(each) for each in observations]
    return document.to_json({"observations": listed})


class ObservationLog:
    """Those of several steps are stored together, when they are to be judged."""

    def __init__(self) -> None:
        self._waiting: list[Observation] = []
        self._dated = 0  # how many of them
        self._promised: list[Observation] = []
        self.is_due = False  # to be stored with the present step, and judged
        self.last_words: list[Callable[[], None]] = []  # these note what is left, when the run ends

    @property
    def has_news(self) -> bool:
        return bool(self._waiting)

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= _MOST_WAITING

    def note(self, observation: Observation) -> None:
        if len(self._waiting) > self._dated and (last := self._waiting[-1]) == observation:
            last.times = (last.times or 1) + 1
        else:
            self._waiting.append(observation)

    def promise(self, observation: Observation) -> None:
        """It belongs to the present step, and will be noted once its figures have come from a device."""
        self._promised.append(observation)

    def date(self, step: int) -> None:
        """Gives a global step to those that have none."""
        for each in self._waiting[self._dated :] + self._promised:
            if each.step is None:
                each.step = step
        self._promised.clear()
        self._dated = len(self._waiting)

    def take(self) -> list[Observation]:
        """Those that have their step. If they were due, so are the rest."""
        taken, self._waiting, self._dated = self._waiting[: self._dated], self._waiting[self._dated :], 0
        self.is_due &= bool(self._waiting)
        return taken
