"""Writes a step, in execution order, with the figures that follow from its measurements."""

import math
import time
from collections.abc import Iterator, Mapping

from trialscope._arrays import global_norm, measure_number
from trialscope._recording import Recording, add_to_collection
from trialscope._watch_options import Selection
from trialscope.pytorch._tensors import to_native
from trialscope.pytorch._watch.entries import Entry, Logged
from trialscope.pytorch._watch.step import Fault, Step, Stored

_COLLECTION_OF_ROLE = {
    "weight": "weights",
    "bias": "biases",
    "input": "inputs",
    "activation": "activations",
    "dead_units": "dead_units",
    "loss": "losses",
    "gradient": "gradients",
    "gradient_norm": "optimizer",
    "learning_rate": "optimizer",
    "loss_scale": "optimizer",
    "skipped": "optimizer",
    "update_ratio": "update_ratios",
    "metric": "metrics",
    "dropped": "dropped",
}


def _figure(name: str, role: str, number: float) -> Entry:
    return Entry(name, role).with_figures(measure_number(number))


def _optimizer_figures(step: Step) -> Iterator[Entry]:
    applied = [each.entry.measurement for key, each in step.gradients.items() if key not in step.unapplied]
    norm = global_norm(applied)
    if applied:
        yield _figure("optimizer/gradient_norm", "gradient_norm", norm)
    yield from step.optimizer_figures.values()
    is_skipped = step.is_scaled and not math.isfinite(norm)
    if step.is_scaled and applied:
        yield _figure("optimizer/skipped", "skipped", is_skipped)
    yield from () if is_skipped else step.update_ratios


def _gradients(step: Step) -> Iterator[Entry]:
    """Of another optimizer's parameters, only those through which a fault came."""
    has_fault = step.fault is not None and not step.fault.is_dropped and not step.is_scaled
    for key, (entry, _) in step.gradients.items():
        if key not in step.unapplied or (has_fault and not entry.measurement.is_finite):
            yield entry


def _logged(step: Step) -> list[Entry]:
    model_losses = step.model_losses
    if not model_losses.entries:  # no backward pass told which calls count
        model_losses = Logged()
        for forward in (step.trained or step.shown).counted():
            if forward.loss is not None:
                model_losses.add(forward.loss)
    logged = [each.combined() for each in step.logged.values()]
    if model_losses.entries and "loss" not in step.logged:
        logged.insert(0, model_losses.combined(step.sums_model_losses))
    return logged


def _in_order(step: Step, selection: Selection) -> Iterator[Entry]:
    logged = _logged(step)
    if not step.is_kept:
        yield from sorted(logged, key=lambda entry: entry.role != "loss")
        return
    yield from step.weights.values()
    for at, forward in enumerate(step.shown.close()):
        # The later calls have been renamed since they were chosen.
        yield from (each for each in forward.entries if at == 0 or _is_still_wanted(each, selection))
    yield from (entry for entry in logged if entry.role == "loss")
    yield from (entry for entry in _gradients(step) if selection.has(entry.name))
    yield from (entry for entry in _optimizer_figures(step) if selection.has_derived(entry.name))
    yield from (entry for entry in logged if entry.role != "loss")


def _is_still_wanted(entry: Entry, selection: Selection) -> bool:
    return entry.role == "dead_units" or not entry.measurement.is_finite or selection.has(entry.name)


def _with_evidence(step: Step, fault: Fault, entries: list[Entry]) -> list[Entry]:
    """What was not being measured, such as the failing module's inputs, goes just ahead of that module."""
    known, origin = {entry.name for entry in entries}, fault.origin
    values = fault.evidence.values.values() if fault.evidence is not None else ()
    added = [entry for entry, _ in values if entry.name not in known]
    places = (
        at for at, each in enumerate(entries) if each.role == "activation" and each.module == origin.module
    )
    at = entries.index(origin) if origin.role == "activation" else next(places, len(step.weights))
    return [*entries[:at], *added, *entries[at:]]


def _dropped_origins(step: Step, fault: Fault, entries: list[Entry]) -> Iterator[Entry]:
    """Those whose names the step now has for the tensors of a later batch."""
    origins = [step.dropped_origin] if step.dropped_origin is not None else []
    if fault.is_dropped and all(
        each.measurement.is_finite for each in entries if each.name == fault.origin.name
    ):
        origins.append(fault.origin)
    for origin in origins:
        yield Entry(f"dropped/{origin.name}", "dropped", origin.module).with_figures(origin.measurement)


class StepWriter:
    def __init__(self, recording: Recording, selection: Selection, squashers: Mapping[str, str]) -> None:
        self._recording, self._selection, self._squashers = recording, selection, squashers
        self._squashed: set[str] = set()

    def write(self, number: int, step: Step) -> None:
        """It may be written again, as more becomes known."""
        writer, fault = self._recording.writer, step.fault
        entries = list(_in_order(step, self._selection))
        if fault is not None:
            entries = [*_dropped_origins(step, fault, entries), *_with_evidence(step, fault, entries)]
        if self._squashers:
            self._note_squashed(entries)
        evidence = fault.evidence if fault is not None else None
        values = evidence.values if evidence is not None else {}
        tensors = {}
        for entry in entries:
            if (name := entry.name) not in tensors:
                content = to_native(values[name][1]) if name in values else entry.measurement
                tensors[name] = name, content, entry.role, entry.module, _COLLECTION_OF_ROLE[entry.role]
        stored = [values[name][0] for name in tensors if name in values] if values else []
        kept_size = step.stored.size if step.stored is not None and step.stored.tensors == stored else 0
        step.wall_time = step.wall_time or time.time()
        size = writer.write_step(
            number, step.mode.value, step.mode_step, step.wall_time, list(tensors.values()), kept_size
        )
        step.stored = Stored(stored, size)
        self._recording.warn_if_out_of_bytes()
        if step.is_kept and step.gradients:
            self._selection.warn_of_idle_patterns()
        if evidence is not None and not kept_size:
            evidence.is_stored = writer.stores_values()
            add_to_collection(writer, "evidence", list(values) if evidence.is_stored else [])

    def _note_squashed(self, entries: list[Entry]) -> None:
        for entry in entries:
            if (
                entry.role == "activation"
                and entry.module in self._squashers
                and entry.name not in self._squashed
            ):
                self._squashed.add(entry.name)
                add_to_collection(self._recording.writer, self._squashers[entry.module], [entry.name])
