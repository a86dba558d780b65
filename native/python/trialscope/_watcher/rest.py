"""Measures what can still be had of a step that `every` left out, once it has gone wrong."""

from trialscope._watcher.backlog import Backlog
from trialscope._watcher.meter import Meter
from trialscope._watcher.states import Stage
from trialscope._watcher.step import Step
from trialscope._watcher.timeline import Timeline
from trialscope.modes import ModeKeys


class Rest:
    def __init__(self, meter: Meter, timeline: Timeline, backlog: Backlog) -> None:
        self._meter, self._timeline, self._backlog = meter, timeline, backlog

    def measure(self, step: Step, is_ruined: bool) -> None:
        """The next step has all, in case the fault lasts."""
        if step.whole is not None:
            is_missed = not step.is_measured and step.mode is ModeKeys.TRAIN
            self._timeline.measures_next_step = is_missed and not is_ruined
            return
        self._backlog.recall()
        if not step.is_measured:
            step.is_measured = step.is_partial = True
            self._timeline.measures_next_step = not is_ruined
            for call in {*step.shown.calls, *step.current.calls}:
                self._meter.measure_held_inputs(call)
        if not step.has_ended and step.stage is Stage.OPEN:  # or they may have moved
            self._meter.measure_weights(step)
            self._meter.measure_repeated_weights(step)
        self._backlog.settle()

    def keep(self, step: Step, is_ruined: bool) -> None:
        self.measure(step, is_ruined)
        step.is_due = True

    def keep_if_wanted(self, step: Step) -> None:
        """Of one that had begun by the time that the one before it was found to have gone wrong."""
        if self._timeline.measures_next_step and not step.is_partial and step.mode is ModeKeys.TRAIN:
            self._timeline.measures_next_step = False
            self.keep(step, is_ruined=False)  # the next is to have its layers' outputs, in any case
