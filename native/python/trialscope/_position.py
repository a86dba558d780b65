"""Where a recording stands: the numbers that its next steps will have."""

from dataclasses import dataclass, field
from typing import NamedTuple

from trialscope._source import NotFound, Source
from trialscope._typing import Self
from trialscope.exceptions import MissingCollectionFiles
from trialscope.modes import ModeKeys


@dataclass
class Position:
    next_step: int = 0
    next_in_mode: dict[ModeKeys, int] = field(default_factory=lambda: dict.fromkeys(ModeKeys, 0))

    @classmethod
    def from_numbers(cls, numbers: list[int]) -> Self:
        return cls(numbers[0], dict(zip(ModeKeys, numbers[1:], strict=True)))

    def numbers(self) -> list[int]:
        return [self.next_step, *(self.next_in_mode[mode] for mode in ModeKeys)]

    def next_in(self, mode: ModeKeys) -> int:
        return self.next_step if mode is ModeKeys.GLOBAL else self.next_in_mode[mode]

    def take(self, mode: ModeKeys) -> int:
        """Counts a step of this mode, and gives its global number."""
        self.next_in_mode[mode] = self.next_in(mode) + 1
        self.next_step += 1
        return self.next_step - 1


class RecordedStep(NamedTuple):
    step: int
    mode: ModeKeys
    in_mode: int
    time: float  # NaN if the trial has no digest


def recorded_steps(source: Source, worker: str | None = None) -> list[RecordedStep]:
    try:
        source.ask("refresh", notLogs=True)
        answer = source.ask("timeline", worker=worker)
    except (MissingCollectionFiles, NotFound):
        return []
    modes, columns = answer.json["modes"], answer.columns()
    rows = zip(*(columns[name].tolist() for name in ("step", "mode", "modeStep", "wallTime")), strict=True)
    return [
        RecordedStep(int(step), ModeKeys[modes[int(mode)]], int(in_mode), time)
        for step, mode, in_mode, time in rows
    ]


def position_after(steps: list[RecordedStep], training_step: int | None) -> Position:
    """After the last of them; or at a TRAIN step, so that those from there on are set aside."""
    position = Position()
    for step, mode, in_mode, _ in steps:
        if training_step is not None and mode is ModeKeys.TRAIN and in_mode >= training_step:
            break
        position.next_step = step + 1
        position.next_in_mode[mode] = in_mode + 1
    if training_step is not None:
        position.next_step += training_step - position.next_in_mode[ModeKeys.TRAIN]
        position.next_in_mode[ModeKeys.TRAIN] = training_step
    return position
