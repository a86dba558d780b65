"""Takes the steps of a framework that runs the loop itself, and so gives each whole, after its update."""

from collections.abc import Callable, Container, Sequence

from trialscope._recorder.labels import MODEL, Label
from trialscope._watcher.entries import Entry, LoggedValues
from trialscope._watcher.faults import FaultFinder
from trialscope._watcher.held import HeldTensor
from trialscope._watcher.passes import ModelCall
from trialscope._watcher.states import UNFINISHED_STAGES
from trialscope._watcher.step import Gradient, Step
from trialscope._watcher.timeline import Timeline
from trialscope._watcher.writer import StepWriter
from trialscope.modes import ModeKeys


class WholeSteps:
    def __init__(
        self,
        timeline: Timeline,
        faults: FaultFinder,
        writer: StepWriter,
        log: Callable[[Step, Entry], None],
        add: Callable[[LoggedValues, Entry], None],
    ) -> None:
        self._timeline, self._faults, self._writer = timeline, faults, writer
        self._log, self._add = log, add
        self._logged_ahead: dict[str, LoggedValues] = {}  # of the next step

    def before_step(self, mode: ModeKeys) -> bool:
        """Whether it is to be measured. It may yet come to nothing."""
        self.write_finished()
        return self._timeline.will_measure(mode)

    def on_step(
        self,
        mode: ModeKeys,
        tensors: dict[Entry, HeldTensor],
        stale: Container[str],
        is_scaled: bool,
        spoiled: Sequence[Label] = (),
    ) -> None:
        """After its update, with its tensors in execution order. One with no measurement is only evidence.

        `stale` names the running means that an earlier step has left non-finite. `spoiled` are the
        buffers and optimizer state that this step is the first to show so.
        """
        step = self._begin(mode)
        own = [entry for entry in tensors if entry.is_delivered and entry.label.name not in stale]
        step.current.add(call := ModelCall(None, tracks_gradients=False), 0)
        call.entries = [entry for entry in own if entry.label.role != "gradient"]
        call.model_outputs = [
            each for each in own if (each.label.role, each.label.op) == ("activation", MODEL)
        ]
        step.gradients = {id(each): Gradient(each) for each in own if each.label.role == "gradient"}
        step.whole = {entry: held if step.is_measured else None for entry, held in tensors.items()}
        step.is_scaled = is_scaled
        self._faults.examine(step)
        self._faults.weigh_whole_step(step)
        if spoiled:
            self._faults.on_spoiled_buffers(step, spoiled)
        if step.fault is None and not (step.is_inconclusive and self._faults.is_in_fault(mode)):
            # They would make a run that has recovered look ruined.
            step.whole = {entry: held for entry, held in step.whole.items() if entry.label.name not in stale}
        self._writer.draft_if_faulty(step)

    def on_summary(self, entry: Entry) -> None:
        """Such as an epoch's means, which go with its last whole step and are no sign of a fault there."""
        if (step := self._open_step()) is not None and step.whole is not None:
            step.whole[entry] = None

    def on_log(self, entry: Entry) -> None:
        """With the latest, or with the next if that is finished."""
        if (step := self._open_step()) is not None:
            self._log(step, entry)
        else:
            self._add(self._logged_ahead.setdefault(entry.label.name, LoggedValues()), entry)

    def _open_step(self) -> Step | None:
        step = self._timeline.latest
        return step if step and step.whole is not None and step.stage in UNFINISHED_STAGES else None

    def _begin(self, mode: ModeKeys) -> Step:
        self.write_finished()
        step = self._timeline.begin_whole(mode)
        step.logged, self._logged_ahead = self._logged_ahead, {}
        return step

    def write_finished(self) -> None:
        self._timeline.finish_decided()
        if (step := self._open_step()) is not None:
            self._writer.finish(step)

    def finish(self) -> None:
        """What was logged after the last step gets one of its own."""
        if self._logged_ahead:
            self._begin(self._timeline.latest.mode if self._timeline.latest else ModeKeys.GLOBAL)
        self.write_finished()
