"""Writes a step, in execution order, with the figures that follow from its measurements."""

import math
from collections.abc import Iterator

from trialscope._arrays import global_norm, measure_number
from trialscope._recording import Recording, add_to_collection
from trialscope._watch_options import Selection
from trialscope.pytorch._tensors import to_native
from trialscope.pytorch._watch.step import Entry, Step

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
}


def _with_number(entry: Entry, number: float) -> Entry:
    entry.measurement = measure_number(number)
    return entry


def _optimizer_figures(step: Step) -> Iterator[Entry]:
    norm = global_norm([entry.measurement for entry in step.gradients])
    if step.gradients:
        yield _with_number(Entry("optimizer/gradient_norm", "gradient_norm"), norm)
    yield from step.optimizer_figures.values()
    is_skipped = step.is_scaled and not math.isfinite(norm)
    if step.is_scaled:
        yield _with_number(Entry("optimizer/skipped", "skipped"), is_skipped)
    yield from () if is_skipped else step.update_ratios


def _in_order(step: Step, selection: Selection) -> Iterator[Entry]:
    logged = [each.combined() for each in step.logged.values()]
    if step.model_losses.entries and "loss" not in step.logged:
        logged.insert(0, step.model_losses.combined(step.sums_model_losses))
    yield from step.weights or ()
    yield from step.current.forward
    yield from (entry for entry in logged if entry.role == "loss")
    yield from (entry for entry in step.gradients if selection.has(entry.name))
    yield from (entry for entry in _optimizer_figures(step) if selection.has_derived(entry.name))
    yield from (entry for entry in logged if entry.role != "loss")


def _with_evidence(step: Step, entries: list[Entry]) -> list[Entry]:
    """What was not being measured, such as the failing module's inputs, goes just ahead of that module."""
    if step.evidence is None:
        return entries
    known = {entry.name for entry in entries}
    added = [entry for entry, _ in step.evidence.values.values() if entry.name not in known]
    origin = step.evidence.origin
    places = (
        at for at, each in enumerate(entries) if each.role == "activation" and each.module == origin.module
    )
    at = entries.index(origin) if origin.role == "activation" else next(places, len(step.weights or ()))
    return [*entries[:at], *added, *entries[at:]]


def write_step(recording: Recording, number: int, step: Step, selection: Selection) -> None:
    values = step.evidence.values if step.evidence is not None else {}
    writer, written = recording.writer, set()
    writer.begin_step(number, step.mode.value, step.mode_step)
    for entry in _with_evidence(step, list(_in_order(step, selection))):
        name, collection = entry.name, _COLLECTION_OF_ROLE[entry.role]
        if name in written:
            continue
        written.add(name)
        if name in values:
            writer.write_value(name, to_native(values[name][1]), entry.role, entry.module, collection)
        else:
            writer.write_measurement(name, entry.measurement, entry.role, entry.module, collection)
    if step.evidence is not None:
        step.evidence.is_stored = writer.stores_values()
        add_to_collection(writer, "evidence", list(values) if step.evidence.is_stored else [])
    recording.end_step()
