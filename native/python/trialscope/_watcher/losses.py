"""The loss of a step whose loop logs none: what `backward` was called on."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from trialscope._arrays import measure_number
from trialscope._recorder.labels import Label
from trialscope._watcher.entries import Entry, LoggedValues

_OF_EVALUATION = re.compile(r"(?<![a-z])(val|eval|test|best)(?!ue)", re.IGNORECASE)


@lru_cache(1024)
def is_training_loss(label: Label) -> bool:
    return label.role == "loss" and not _OF_EVALUATION.search(label.name)


class BackwardLoss(NamedTuple):
    entry: Entry | None = None  # unless the pass began from something other than numbers
    is_fresh: bool | None = (
        None  # the loop had cleared the last pass's gradients. None if that cannot be told
    )
    has_moved: bool = False  # the weights have, since the last pass
    divisor: int = 1  # the batches of a full step, if a library has divided the loop's loss by them


@dataclass(slots=True)
class LossSeries:
    """The names of a run's training losses."""

    logged: set[str] = field(default_factory=set)
    unlogged: set[str] = field(default_factory=set)

    def admit(self, name: str) -> bool:
        """A run that logs gets no other series. But one that has begun goes on, until its name is logged."""
        if not self.logged:
            self.unlogged.add(name)
        return name in self.unlogged and name not in self.logged


@dataclass(slots=True)
class BackwardLosses:
    """Those of the passes whose gradients add up to a step's."""

    values: LoggedValues = field(default_factory=LoggedValues)
    is_fresh: bool = False  # nothing from before them is in the gradients
    is_final: bool = False  # later passes only try out other weights
    series: LossSeries | None = None  # of the run
    divisor: int = 1  # of each, as in BackwardLoss
    optimizer: int | None = None  # the place of the first that stepped on them

    def clear(self) -> None:
        self.values, self.is_fresh = LoggedValues(), True

    def drop_non_finite(self) -> None:
        finite = [each for each in self.values.entries if each.measurement.is_finite]
        if len(finite) < len(self.values.entries):
            self.values = LoggedValues(finite, len(finite))

    def followed_by(self, later: "BackwardLosses") -> "BackwardLosses":
        if not later.is_fresh and not later.values.entries:
            return self
        if not later.is_fresh:
            later.values.extend(self.values)
        return later

    def total(self, logged: list[Entry]) -> Entry | None:
        """If it goes beside these training losses. Optimizers that take turns have a series each."""
        if self.series is None or not self.values.entries:
            return None
        for each in logged:
            self.series.logged.add(each.label.name)
        if self.series.logged and not self.series.unlogged:
            return None
        total = self.values.combined(sums=True)
        if self.values.times < self.divisor and (number := total.measurement.number) is not None:
            total = Entry(total.label, measure_number(number * self.divisor / self.values.times))
        if self.optimizer and total.measurement.is_finite:
            total = Entry(total.label._replace(name=f"loss/optimizer_{self.optimizer}"), total.measurement)
        return total if self.series.admit(total.label.name) else None
