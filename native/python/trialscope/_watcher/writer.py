"""Writes steps: each as it is finished, and one that has gone wrong at once. It tells of their faults."""

import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from trialscope._messages import tell
from trialscope._observations.log import ObservationLog, to_json
from trialscope._recorder.recording import Recording, add_to_collection
from trialscope._trace.facts import Trace
from trialscope._trace.stored import write_trace
from trialscope._trace.telling import explain
from trialscope._watcher import evidence
from trialscope._watcher.announcing import Announcer
from trialscope._watcher.backlog import Backlog
from trialscope._watcher.entries import Entry
from trialscope._watcher.faults import FaultFinder
from trialscope._watcher.held import HeldTensor
from trialscope._watcher.options import Selection
from trialscope._watcher.record import entries_of, logged_entries
from trialscope._watcher.spikes import SpikeKeeper
from trialscope._watcher.states import UNFINISHED_STAGES, Stage, StepEvent
from trialscope._watcher.step import Step, Stored
from trialscope._watcher.stopping import Stopper
from trialscope._watcher.timeline import Timeline
from trialscope.modes import ModeKeys

_MOST_DRAFTS = 16  # of a step, since one whose batches are all dropped never ends


def _culprit_in(trace: Trace | None) -> object:
    op = trace.origin.op if trace is not None and trace.origin is not None else None
    return None if op is None or op.source is None else (op.op, op.pass_, op.module, op.source)


def _with_values(entries: list[Entry], values: dict[str, HeldTensor]) -> tuple[list[Any], list[HeldTensor]]:
    """What to write for each entry, and the values among that."""
    stored = {name: values[name] for each in entries if (name := each.label.name) in values}
    contents = {name: held.to_native() for name, held in stored.items()}
    items = [
        (each.label, contents[each.label.name]) if each.label.name in stored else each for each in entries
    ]
    return items, list(stored.values())


class StepWriter:
    def __init__(
        self,
        recording: Recording,
        selection: Selection,
        output_collections: Mapping[str, str],
        faults: FaultFinder,
        timeline: Timeline,
        backlog: Backlog,
        stopper: Stopper | None,
        observations: ObservationLog,
        spikes: SpikeKeeper,
    ) -> None:
        self._recording, self._selection, self._output_collections = recording, selection, output_collections
        self._faults, self._timeline, self._stopper = faults, timeline, stopper
        self._observations, self._announcer = observations, Announcer(recording, stopper)
        self._spikes, self._backlog = spikes, backlog
        self._last_recorded: Step | None = None
        self._collected: set[str] = set()
        self._told_buffers: set[str] = set()
        self._told_culprit: object = None  # of the last message about a fault

    def draft_if_faulty(self, step: Step) -> None:
        """A job is often killed soon after a NaN, and before its next step begins."""
        if (step.fault or step.spoiled) and step.has_news and step.drafts < _MOST_DRAFTS:
            self._timeline.make_way_for(step)
            step.drafts += 1
            self._write(step, is_draft=True)
            step.advance(StepEvent.DRAFT)

    def draft_observations(self, step: Step) -> None:
        """For a step that may never end, as in a loop with no update."""
        if step.stage in UNFINISHED_STAGES and not self._timeline.may_change_mode(step):
            self._timeline.make_way_for(step)
            self._observations.is_due = True
            self._write(step, is_draft=True)
            step.advance(StepEvent.DRAFT)
            self._announcer.announce()

    def close(self) -> None:
        """After the last step is finished."""
        if (step := self._last_recorded) is not None:
            if self._observations.has_news:
                self._observations.is_due = True
                step.advance(StepEvent.OBSERVATION)
                self.finish(step)
            self._announcer.announce_last()

    def finish(self, step: Step) -> None:
        if step.stage is not Stage.FINISHED:
            self._backlog.settle()  # which may itself come to finish it
        if step.stage is not Stage.FINISHED:
            self._complete(step)
            step.advance(StepEvent.FINISH)

    def finish_later(self, step: Step) -> None:
        """When its figures have come. It takes its place in the run now."""
        number, step.wall_time = self._timeline.give_number(step), step.wall_time or time.time()
        if step.is_kept or step.logged or step.trained or any(call.loss for call in step.current.calls):
            self._observations.date(number)
        for call in step.shown.calls:  # a later backward pass may come through it again
            call.output_gradients = call.output_gradients.copy()
        self._backlog.add(step, partial(self._complete, step), None if step.stepped else step.moment)
        step.advance(StepEvent.FINISH)

    def _complete(self, step: Step) -> None:
        self._write(step, is_draft=False)
        step.release()
        if step.stage in UNFINISHED_STAGES:
            self._faults.conclude(step)
            self._announcer.after_step(step.mode)

    def _write(self, step: Step, is_draft: bool) -> None:
        self._faults.examine(step)
        fault, recording, number = step.fault, self._recording, self._timeline.give_number(step)
        if not (fault or step.spoiled):
            self._write_record(number, step, is_draft)
            return
        if step.trace is not None and step.trace is not step.stored_trace:
            write_trace(recording.writer, number, step.trace)
            step.stored_trace = step.trace
        self._write_record(number, step, is_draft)
        if not step.has_news:
            return
        recording.writer.flush()
        if is_draft and self._timeline.may_change_mode(step):
            return
        worker = recording.worker.name if recording.worker.world_size > 1 else None
        if (spoiled := step.spoiled) is not None and not spoiled.is_told:
            spoiled.is_told = True
            self._told_buffers.add(spoiled.label.name)
            recorded = evidence.describe_spoiled(step, spoiled, recording.folder, worker)
            tell(*self._message(number, spoiled.trace, recorded))
        if fault is None or fault.evidence is None or fault.is_told:
            return
        recorded = evidence.describe(step, fault, fault.evidence, recording.folder, worker)
        # A loss that is logged later would take the blame from a gradient.
        has_loss = step.whole is not None or bool(step.logged_losses() or fault.failed.loss)
        is_certain = (fault.origin.label.role != "gradient" or has_loss) and not fault.awaits_log
        fault.is_told = is_certain or fault.is_dropped or not is_draft
        if (buffer := self._told_buffer_behind(fault.trace)) is not None:
            message = [evidence.describe_effect(step, fault, buffer, worker)]
        else:
            message = self._message(number, fault.trace, recorded) if fault.is_told or self._stopper else []
        if self._stopper is not None:
            self._stopper.note_evidence(number, "\n  ".join(message))
        if fault.is_told:
            culprit = _culprit_in(fault.trace)
            if culprit is not None and culprit == self._told_culprit and len(message) > 2:
                message = [f"{message[0]}, on the same line as before", message[-1]]
            self._told_culprit = culprit
            tell(*message)

    def _told_buffer_behind(self, trace: Trace | None) -> str | None:
        origin = trace.origin if trace is not None else None
        name = origin.output.tensor if origin is not None and origin.outside == "buffer" else None
        return name if name in self._told_buffers else None

    def _message(self, number: int, trace: Trace | None, recorded: str) -> list[str]:
        """With no origin in the trace, what was measured leads."""
        lines = [] if trace is None else explain(self._recording, number, trace)
        has_origin = lines and trace is not None and trace.origin is not None
        return [*lines, f"In the trial: {recorded}"] if has_origin else [recorded, *lines]

    def _write_record(self, number: int, step: Step, is_draft: bool) -> None:
        writer, logged = self._recording.writer, logged_entries(step, self._selection)
        entries = entries_of(step, logged, self._selection)
        if self._output_collections:
            self._collect_outputs(entries)
        kept = step.fault.evidence if step.fault is not None else None
        if step.spike_batch is None and step.mode is ModeKeys.TRAIN and not is_draft:
            step.spike_batch = self._spikes.batch_to_keep(step, logged if step.whole is None else entries)
        values = kept.values if kept is not None else step.spike_batch or {}
        if kept is None and values:  # under `every`, the batch may not have been measured
            entries += [Entry(held.label) for held in values.values()]
        if entries:  # or the digest has no place for the step
            self._last_recorded = step
            self._store_observations(number, step)
        items, stored = _with_values(entries, values) if values else (entries, [])
        kept_size = step.stored.size if step.stored is not None and step.stored.tensors == stored else 0
        step.wall_time = step.wall_time or time.time()
        self._recording.note_settings()
        size = writer.write_step(number, step.mode.value, step.mode_step, step.wall_time, items, kept_size)
        step.stored = Stored(stored, size)
        self._recording.warn_if_out_of_bytes()
        if not self._selection.has_all and step.is_kept and step.gradients:
            self._selection.warn_of_idle_patterns()
        if kept is not None and not kept_size:
            kept.is_stored = writer.stores_values()
            add_to_collection(writer, "evidence", list(values) if kept.is_stored else [])

    def _store_observations(self, number: int, step: Step) -> None:
        log = self._observations
        if not self._backlog.is_running:  # or those since are of a later step
            log.date(number)
        if (log.is_due or step.has_news or self._announcer.is_due) and (taken := log.take()):
            step.observations += taken
            self._recording.writer.write_observations(number, to_json(step.observations).encode())
            self._announcer.has_news = True

    def _collect_outputs(self, entries: list[Entry]) -> None:
        collections, collected = self._output_collections, self._collected
        for entry in entries:
            label = entry.label
            if label.role == "activation" and label.module in collections and label.name not in collected:
                collected.add(label.name)
                add_to_collection(self._recording.writer, collections[label.module], [label.name])
