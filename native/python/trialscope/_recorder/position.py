"""Where a recording stands: the numbers that its next steps will have."""

from dataclasses import dataclass, field

from trialscope._recorder.recording import Recording
from trialscope._source import Source
from trialscope.exceptions import MissingCollectionFiles
from trialscope.modes import ModeKeys


@dataclass
class Position:
    next_step: int = 0
    next_in_mode: dict[ModeKeys, int] = field(default_factory=lambda: dict.fromkeys(ModeKeys, 0))

    def next_in(self, mode: ModeKeys) -> int:
        return self.next_step if mode is ModeKeys.GLOBAL else self.next_in_mode[mode]

    def take(self, mode: ModeKeys) -> int:
        """Counts a step of this mode, and gives its global number."""
        self.next_in_mode[mode] = self.next_in(mode) + 1
        self.next_step += 1
        return self.next_step - 1


def _recorded_steps(folder: str) -> list[tuple[int, ModeKeys, int]]:
    source = Source(folder)
    try:
        source.ask("refresh", notLogs=True)
    except MissingCollectionFiles:
        return []
    answer = source.ask("timeline")
    modes, columns = answer.json["modes"], answer.columns()
    rows = zip(columns["step"], columns["mode"], columns["modeStep"], strict=True)
    return [(int(step), ModeKeys[modes[int(mode)]], int(in_mode)) for step, mode, in_mode in rows]


def resumed_position(recording: Recording, training_step: int | None = None) -> Position:
    """After the trial's last step; or at a TRAIN step, so that those from there on are set aside.

    It goes by all workers' steps, so each of them finds the same position.
    """
    position = Position()
    steps: list[tuple[int, ModeKeys, int]] = recording.look_back(_recorded_steps, [])
    for step, mode, in_mode in steps:
        if training_step is not None and mode is ModeKeys.TRAIN and in_mode >= training_step:
            break
        position.next_step = step + 1
        position.next_in_mode[mode] = in_mode + 1
    if training_step is not None:
        position.next_step += training_step - position.next_in_mode[ModeKeys.TRAIN]
        position.next_in_mode[ModeKeys.TRAIN] = training_step
    return position
