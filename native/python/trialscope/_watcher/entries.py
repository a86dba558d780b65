"""A tensor's measurement with its label, and the several that one name may get in a step."""

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from trialscope import _native
from trialscope._arrays import measure_number

if TYPE_CHECKING:
    from trialscope._recorder.labels import Label

    Entry = _native.Entry[Label]
else:
    Entry = _native.Entry

MOST_LOGGED = 256  # of one name's values in a step, beyond which they are folded


@dataclass
class LoggedValues:
    """One name's values in a step. Numbers are averaged, and tensors are measured as one."""

    entries: list[Entry] = field(default_factory=list)
    times: int = 0
    _folded_sum: float = 0

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        self.times += 1

    def copy(self) -> "LoggedValues":
        return LoggedValues(self.entries.copy(), self.times, self._folded_sum)

    def extend(self, other: "LoggedValues") -> None:
        self.entries += other.entries
        self.times += other.times
        self._folded_sum += other._folded_sum

    def fold(self) -> None:
        """So that an endless step does not grow. The measurements must have been delivered."""
        if len(self.entries) > 1:
            self.entries, self._folded_sum = [self._pooled()], self._sum()

    def combined(self, sums: bool = False) -> Entry:
        if self.times == 1:
            return self.entries[0]
        pooled = self._pooled()
        if pooled.measurement.count != self.times:
            return pooled
        return Entry(pooled.label, measure_number(self._sum() / (1 if sums else self.times)))

    def _sum(self) -> float:
        return self._folded_sum + sum(entry.measurement.number or 0 for entry in self.entries)

    def _pooled(self) -> Entry:
        figures = functools.reduce(_native.pool, (entry.measurement for entry in self.entries))
        return Entry(self.entries[0].label, figures)
