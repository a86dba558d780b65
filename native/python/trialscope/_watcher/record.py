"""What a step's record holds, in execution order, with the figures that follow from its measurements."""

import math

from trialscope._arrays import global_norm, measure_number
from trialscope._recorder.labels import LOSS, Label, output_gradient_label
from trialscope._watcher.entries import Entry, LoggedValues
from trialscope._watcher.losses import is_training_loss
from trialscope._watcher.options import Selection
from trialscope._watcher.passes import ModelCall
from trialscope._watcher.step import Fault, Step
from trialscope._watcher.trainer_loss import TrainerLoss
from trialscope.modes import ModeKeys

_GRADIENT_NORM = Label("optimizer/gradient_norm", "gradient_norm", "optimizer")
_BACKWARD_LOSS = LOSS._replace(name="backward_loss")
_SKIPPED = Label("optimizer/skipped", "skipped", "optimizer")


def entries_of(step: Step, logged: list[Entry], selection: Selection) -> list[Entry]:
    """`logged` is what `logged_entries` gives. One that is only evidence has no measurement."""
    fault = step.fault
    if step.whole is not None:
        values = fault.evidence.values if fault is not None and fault.evidence is not None else {}
        entries = [entry for entry in step.whole if entry.is_delivered or entry.label.name in values]
        if step.gradients and selection.has_derived(_GRADIENT_NORM.name):
            entries += _optimizer_figures(step)[:1]
        return entries + logged
    entries = _in_order(step, logged, selection)
    if fault is None:
        return entries
    return _dropped_origins(step, fault, entries) + _with_evidence(step, fault, entries)


def _in_order(step: Step, logged: list[Entry], selection: Selection) -> list[Entry]:
    losses: list[Entry] = []
    others: list[Entry] = []
    for entry in logged:
        (losses if entry.label.role == "loss" else others).append(entry)
    if not step.is_kept:
        return losses + others
    entries, calls = [*step.weights.values()], step.shown.close()
    for at, call in enumerate(calls):
        # The later calls have been renamed since they were chosen.
        entries += (
            [each for each in call.entries if _is_still_wanted(each, selection)] if at else call.entries
        )
    of_outputs, gradients, figures = (
        _output_gradients(step, calls),
        _gradients(step),
        _optimizer_figures(step),
    )
    if not selection.has_all:
        of_outputs = [each for each in of_outputs if selection.has_derived(each.label.name, each.label.of)]
        gradients = [each for each in gradients if selection.has(each.label.name)]
        figures = [each for each in figures if selection.has_derived(each.label.name)]
    state = step.optimizer_state.values()
    return [*entries, *losses, *of_outputs, *gradients, *figures, *state, *step.buffers, *others]


def _is_still_wanted(entry: Entry, selection: Selection) -> bool:
    return (
        entry.label.role == "dead_units" or not entry.measurement.is_finite or selection.has(entry.label.name)
    )


def logged_entries(step: Step, selection: Selection) -> list[Entry]:
    """With the loss that the model returned ahead of them, or the one that was trained on after them."""
    logged = [each.combined() for each in step.logged.values()]
    if step.is_endless and not step.stepped and step.fault is None:
        return [each for each in logged if not is_training_loss(each.label)]
    returned = None if LOSS.name in step.logged else _returned_loss(step)
    if step.trainer_loss is not None:
        return _with_trainers_loss(step, step.trainer_loss, logged, returned, selection)
    losses = [each for each in logged if is_training_loss(each.label)]
    own = None if step.fault is None else _failed_loss(step, [*losses, returned] if returned else losses)
    # A model that divides by every worker's tokens returns only a part of the loss, which the loop scales up.
    if own is None and step.mode is ModeKeys.TRAIN and (not returned or step.sums_model_losses):
        total = step.backward_losses.total(losses)
        if total is not None and step.terms.isdisjoint(step.backward_losses.values.entries):
            own = total if selection.has_derived(total.label.name) else None
    if own is not None:
        return [*logged, own]
    return logged if returned is None else [returned, *logged]


def _with_trainers_loss(
    step: Step, loss: TrainerLoss, logged: list[Entry], returned: Entry | None, selection: Selection
) -> list[Entry]:
    """The model's own counts only where it has gone wrong in a step that was cut short."""
    given = [
        each
        for each in loss.entries(step.fault is not None)
        if each.label.name not in step.logged
        and (each.label is LOSS or selection.has_derived(each.label.name))
    ]
    if loss.term is None and returned is not None and not returned.measurement.is_finite:
        given.append(returned)
    failed = _failed_loss(step, [each for each in (*given, *logged) if is_training_loss(each.label)])
    if failed is None:
        return [*given, *logged]
    return [*(each for each in given if each.label.name != failed.label.name), *logged, failed]


def _failed_loss(step: Step, others: list[Entry]) -> Entry | None:
    """What went wrong is recorded even in a run that logs its loss, unless that shows it too."""
    failed = step.fault.failed.loss if step.fault is not None and not step.fault.is_dropped else None
    if (
        failed is None
        or failed.measurement.is_finite
        or not all(each.measurement.is_finite for each in others)
    ):
        return None
    return Entry(_BACKWARD_LOSS, failed.measurement) if LOSS.name in step.logged else failed


def _returned_loss(step: Step) -> Entry | None:
    model_losses = step.model_losses
    if not model_losses.entries:  # no backward pass told which calls count
        model_losses = LoggedValues()
        for call in (step.trained or step.shown).counted():
            if call.loss is not None:
                model_losses.add(call.loss)
    return model_losses.combined(step.sums_model_losses) if model_losses.entries else None


def _output_gradients(step: Step, calls: list[ModelCall]) -> list[Entry]:
    """Not those of a dropped batch, which would pass for the ones that the step's gradients came from."""
    if step.fault is not None and step.fault.is_dropped:
        return []
    return [
        Entry(output_gradient_label(output.label), reading.measurement)
        for call in reversed(calls)
        for output, reading in call.output_gradients.items()
        if reading is not None
    ]


def _gradients(step: Step) -> list[Entry]:
    """Of another optimizer's parameters, only those through which a fault came."""
    if not (step.unapplied or step.terms):
        return step.gradient_entries()
    has_fault = step.fault is not None and not step.fault.is_dropped and step.counts_gradients
    return [
        entry
        for key, (entry, _) in step.gradients.items()
        if (key not in step.unapplied and entry not in step.terms)
        or (has_fault and not entry.measurement.is_finite)
    ]


def _optimizer_figures(step: Step) -> list[Entry]:
    """The gradients' norm comes first."""
    applied = [each.entry.measurement for key, each in step.gradients.items() if key not in step.unapplied]
    whole = step.gradient_norm.measurement if step.gradient_norm is not None else None
    own = global_norm(applied)
    if whole is None and applied and not step.has_gradient_shards:
        whole = measure_number(own)
    figures = [] if whole is None else [Entry(_GRADIENT_NORM, whole)]
    figures += step.optimizer_figures.values()
    is_skipped = step.is_scaled and not (math.isfinite(own) if whole is None else whole.is_finite)
    if step.is_scaled and (whole is not None or is_skipped):
        figures.append(Entry(_SKIPPED, measure_number(is_skipped)))
    return figures if is_skipped else figures + step.update_ratios


def _with_evidence(step: Step, fault: Fault, entries: list[Entry]) -> list[Entry]:
    """What was not being measured, such as the failing module's inputs, goes just ahead of that module."""
    known, origin = {entry.label.name for entry in entries}, fault.origin.label
    values = fault.evidence.values if fault.evidence is not None else {}
    added = [Entry(held.label) for name, held in values.items() if name not in known]
    places = (
        at
        for at, each in enumerate(entries)
        if each.label.role == "activation" and each.label.module == origin.module
    )
    at = entries.index(fault.origin) if origin.role == "activation" else next(places, len(step.weights))
    return [*entries[:at], *added, *entries[at:]]


def _dropped_origins(step: Step, fault: Fault, entries: list[Entry]) -> list[Entry]:
    """Those whose names the step now has for the tensors of a later batch."""
    origins = [step.dropped_origin] if step.dropped_origin is not None else []
    if fault.is_dropped and all(
        each.measurement.is_finite for each in entries if each.label.name == fault.origin.label.name
    ):
        origins.append(fault.origin)
    return [Entry(_dropped(origin.label), origin.measurement) for origin in origins]


def _dropped(label: Label) -> Label:
    return label._replace(name=f"dropped/{label.name}", role="dropped", collection="dropped", of=label.name)
