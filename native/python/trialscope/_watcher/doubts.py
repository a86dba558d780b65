"""Follows a pass that the loop has looked at before any backward pass, and may give up on."""

from dataclasses import dataclass, field

from trialscope._watcher.backlog import Backlog
from trialscope._watcher.entries import MOST_LOGGED, Entry
from trialscope._watcher.faults import FaultFinder
from trialscope._watcher.passes import ForwardPass
from trialscope._watcher.states import UNFINISHED_STAGES
from trialscope._watcher.step import Step
from trialscope._watcher.timeline import Timeline
from trialscope._watcher.writer import StepWriter


@dataclass
class Doubt:
    step: Step
    doubted: ForwardPass
    losses: list[Entry] = field(default_factory=list)  # that the loop tested
    is_unexamined: bool = False  # since its figures had not arrived


class Doubts:
    def __init__(self, timeline: Timeline, faults: FaultFinder, writer: StepWriter, backlog: Backlog) -> None:
        self._timeline, self._faults, self._writer, self._backlog = timeline, faults, writer, backlog
        self.open: Doubt | None = None

    def note_tested(self, loss: Entry) -> None:
        if (doubt := self._doubt_latest()) is not None:
            doubt.losses = [*doubt.losses[1 - MOST_LOGGED :], loss]

    def examine_if_dropped(self) -> None:
        if (doubt := self._doubt_latest()) is not None:
            doubt.is_unexamined = True

    def note_examined(self) -> None:
        if self.open is not None:
            self.open.is_unexamined = False

    def end(self) -> None:
        """At an event that shows that no backward pass is coming."""
        doubt, self.open = self.open, None
        if doubt is None or doubt.doubted.is_reached or doubt.step.stage not in UNFINISHED_STAGES:
            return
        self._backlog.settle()
        if failed := [each for each in doubt.losses if not each.measurement.is_finite]:
            doubt.doubted.loss = failed[-1]
        if failed or doubt.is_unexamined:
            self._faults.examine(doubt.step)
            self._writer.draft_if_faulty(doubt.step)

    def _doubt_latest(self) -> Doubt | None:
        step = self._timeline.latest
        is_open = step is not None and step.current.tracks_gradients and not step.current.is_reached
        if step is None or not is_open or step is self._timeline.updated:
            return None
        if self.open is None or self.open.doubted is not step.current:
            self.open = Doubt(step, step.current)
        return self.open
