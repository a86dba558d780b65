"""Whether a step has met an unexpected NaN or infinity, where it first appeared, and what to store of it.

A non-finite value is unexpected if it reaches the loss, a gradient or a weight, or leaves the model as NaN or
+inf. So an attention mask is not, nor is a gradient that a loss scaler made overflow.
"""

import itertools
import shlex

from trialscope.pytorch._names import NamedParameter
from trialscope.pytorch._tensors import plain
from trialscope.pytorch._watch.step import Entry, Evidence, Held, Step


def _is_more_than_a_mask(entry: Entry) -> bool:
    return entry.measurement.nan + entry.measurement.positive_inf > 0


def _symptoms(step: Step) -> list[Entry]:
    """In execution order."""
    watched = [*step.losses(), *(() if step.is_scaled else step.gradients)]
    found = [entry for entry in step.weights or () if _is_more_than_a_mask(entry)]
    found += [entry for entry in step.current.model_outputs if _is_more_than_a_mask(entry)]
    return found + [entry for entry in watched if not entry.measurement.is_finite]


def find_origin(step: Step, harmless: set[str]) -> Entry | None:
    symptoms = _symptoms(step)
    if not symptoms or symptoms[0].role in ("weight", "bias"):
        return next(iter(symptoms), None)
    tensors = [entry for entry in step.current.forward if entry.role != "dead_units"]
    for entry, following in itertools.zip_longest(tensors, tensors[1:]):
        if entry.measurement.is_finite or entry.name in harmless:
            continue
        spreads = entry.role != "input" and (following is None or not following.measurement.is_finite)
        if _is_more_than_a_mask(entry) or spreads:
            return entry
    return symptoms[0]


def learn_harmless(step: Step, harmless: set[str]) -> None:
    """Only a step that has a loss or gradients shows that nothing came of its non-finite values."""
    if step.gradients or next(step.losses(), None) is not None:
        harmless.update(entry.name for entry in step.current.forward if not entry.measurement.is_finite)


def gather(step: Step, origin: Entry, parameters: list[NamedParameter], budget: int) -> Evidence:
    """Copies the failing module's inputs, outputs and parameters, and the batch, the smallest first."""
    calls = step.current.calls
    if origin.role == "activation":
        call = next((each for each in calls if origin in each.outputs), None)
    else:
        call = next((each for each in calls if each.site.name == origin.module), None)
    wanted = [(held, "") for held in step.current.batch]
    wanted += [(held, origin.module) for held in call.held] if call is not None else []
    if origin.role == "loss":  # made from what the model gave last
        modules = {entry.name: entry.module for entry in step.current.forward}
        wanted += [(held, modules[held.name]) for held in step.current.last_outputs]
    wanted += [(held, origin.module) for held in _of_parameters(step, origin, parameters)]
    left_out = call.not_held if call is not None else int(origin.role == "activation")

    evidence = Evidence(origin, {}, left_out)
    for held, module in sorted(
        {held.name: (held, module) for held, module in wanted}.values(), key=lambda each: each[0].size
    ):
        tensor = held.unchanged()
        if tensor is None or held.size > budget:
            evidence.left_out += 1
            continue
        budget -= held.size
        copy = tensor.to("cpu", copy=True)
        evidence.values[held.name] = (
            Entry(held.name, held.role, module),
            copy.to_dense() if copy.is_sparse else copy,
        )
    return evidence


def _of_parameters(step: Step, origin: Entry, parameters: list[NamedParameter]) -> list[Held]:
    """With their gradients, if it was in those that the fault appeared."""
    held = []
    for name, parameter, role, _ in () if step.has_new_weights else parameters:
        if (tensor := plain(parameter)) is not None:
            held.append(Held(name, role, tensor))
        if (
            origin.role == "gradient"
            and parameter.grad is not None
            and (gradient := plain(parameter.grad)) is not None
        ):
            held.append(Held(f"gradient/{name}", "gradient", gradient))
    return held


def describe(step: Step, evidence: Evidence, folder: str, worker: str | None) -> str:
    origin = evidence.origin
    figures = origin.measurement
    kinds = {"NaN": figures.nan, "+inf": figures.positive_inf, "-inf": figures.negative_inf}
    what = " and ".join(kind for kind, count in kinds.items() if count)
    stage = {"gradient": "backward pass", "input": "batch", "loss": "loss", "activation": "forward pass"}
    where = f"{step.mode.name} step {step.mode_step}" + (f" on {worker}" if worker else "")
    stored = len(evidence.values)
    lacking = (
        f" ({evidence.left_out} more had changed, or did not fit evidence_bytes)" if evidence.left_out else ""
    )
    return (
        f"first {what} at {where}, in {origin.name} ({stage.get(origin.role, 'weights')}). "
        f"Stored {stored} tensor{'' if stored == 1 else 's'} as evidence{lacking}. "
        f"Open with: python -m trialscope view {shlex.quote(folder)}"
    )
