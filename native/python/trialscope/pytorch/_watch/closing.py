"""Examines steps and writes them: each as it is finished, and one that has gone wrong at once."""

from trialscope._messages import tell
from trialscope._recording import Recording, Worker
from trialscope._stopping import Stopper
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._watch import evidence
from trialscope.pytorch._watch.detective import Detective
from trialscope.pytorch._watch.report import StepWriter
from trialscope.pytorch._watch.step import Step
from trialscope.pytorch._watch.timeline import Timeline

_MOST_DRAFTS = 16  # of a step, since one whose batches are all dropped never ends


class StepCloser:
    def __init__(
        self,
        measurer: Measurer,
        detective: Detective,
        timeline: Timeline,
        writer: StepWriter,
        recording: Recording,
        worker: Worker,
        stopper: Stopper | None,
    ) -> None:
        self._measurer, self._detective, self._timeline = measurer, detective, timeline
        self._writer, self._recording, self._stopper = writer, recording, stopper
        self._worker = worker.name if worker.world_size > 1 else None

    def examine_calls(self, step: Step) -> None:
        self._measurer.settle()
        if step.fault is None:
            self._detective.examine_calls(step)
            self.draft_if_faulty(step)

    def examine(self, step: Step) -> None:
        self._measurer.settle()
        self._detective.examine(step)

    def draft_if_faulty(self, step: Step) -> None:
        """A job is often killed soon after a NaN, and before its next step begins."""
        is_reported = step.fault is not None and step.fault.evidence is not None
        if is_reported and step.drafts < _MOST_DRAFTS:
            self._timeline.make_way_for(step)
            step.drafts += 1
            self._write(step, is_draft=True)

    def finish(self, step: Step) -> None:
        """It is finished again if something is then logged with it."""
        if not step.has_news:
            return
        self._write(step, is_draft=False)
        step.has_news = False
        step.release()
        if not step.is_judged:
            step.is_judged = True
            self._detective.close(step)

    def _write(self, step: Step, is_draft: bool) -> None:
        self.examine(step)
        self._writer.write(number := self._timeline.give_number(step), step)
        fault = step.fault
        if fault is None or fault.evidence is None:
            return
        self._recording.writer.flush()
        if is_draft and self._timeline.may_change_mode(step):
            return
        message = evidence.describe(step, fault, fault.evidence, self._recording.folder, self._worker)
        if self._stopper is not None:
            self._stopper.note_evidence(number, message)
        # A loss that is logged later would take the blame from a gradient.
        is_certain = fault.origin.role != "gradient" or next(step.logged_losses(), None) is not None
        if not fault.is_told and (is_certain or fault.is_dropped or not is_draft):
            fault.is_told = True
            tell(message)
