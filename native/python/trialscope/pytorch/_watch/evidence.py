"""What is stored of the step at which a fault began, and the line that tells of it."""

import shlex

from trialscope._arrays import non_finite_kinds
from trialscope.pytorch._names import NamedParameter
from trialscope.pytorch._tensors import plain
from trialscope.pytorch._watch.entries import Entry
from trialscope.pytorch._watch.holding import Held
from trialscope.pytorch._watch.step import Evidence, Fault, Step

_STAGE_OF_ROLE = {"gradient": "backward pass", "input": "batch", "loss": "loss", "activation": "forward pass"}


def gather(fault: Fault, parameters: list[NamedParameter], budget: int) -> Evidence:
    """Copies the failing module's inputs, outputs and parameters, and the batch, the smallest first."""
    origin, holdings = fault.origin, [forward.holdings for forward in fault.failed.counted()]
    calls = (call for each in holdings for call in each.calls)
    if origin.role == "activation":
        call = next((each for each in calls if origin in each.outputs), None)
    else:
        call = next((each for each in calls if each.site.name == origin.module), None)
    wanted = [held for each in holdings for held in each.batch]
    wanted += call.held if call is not None else []
    wanted += _last_outputs(fault) if origin.role == "loss" else []
    wanted += _of_parameters(origin, parameters)
    not_held = call.not_held if call is not None else int(origin.role == "activation")
    evidence = Evidence({}, not_held + sum(each.batch_not_held for each in holdings), budget)
    _copy(evidence, wanted)
    return evidence


def blame_loss(fault: Fault, loss: Entry) -> None:
    """For a loss that was logged after its gradients had been taken for the origin."""
    fault.origin = loss
    if fault.evidence is not None:
        _copy(fault.evidence, _last_outputs(fault))


def forget_gradients(fault: Fault) -> None:
    """Of a dropped batch, since the step now has those of the next under the same names."""
    if (evidence := fault.evidence) is not None:
        evidence.values = {name: each for name, each in evidence.values.items() if each[0].role != "gradient"}


def _last_outputs(fault: Fault) -> list[Held]:
    """A loss is made from what the model gave last."""
    return [held for forward in fault.failed.counted()[-1:] for held in forward.holdings.last_outputs]


def _copy(evidence: Evidence, wanted: list[Held]) -> None:
    new = {held.name: held for held in wanted if held.name not in evidence.values}
    for held in sorted(new.values(), key=lambda each: each.size):
        tensor = held.unchanged()
        if tensor is None or held.size > evidence.bytes_left:
            evidence.left_out += 1
            continue
        evidence.bytes_left -= held.size
        copy = tensor.to("cpu", copy=True)
        evidence.values[held.name] = (
            Entry(held.name, held.role, held.module),
            copy.to_dense() if copy.is_sparse else copy,
        )


def _of_parameters(origin: Entry, parameters: list[NamedParameter]) -> list[Held]:
    """With their gradients, if it was in those that the fault appeared."""
    held = []
    for name, parameter, role, _ in parameters:
        if (tensor := plain(parameter)) is not None:
            held.append(Held(name, role, origin.module, tensor))
        if (
            origin.role == "gradient"
            and parameter.grad is not None
            and (gradient := plain(parameter.grad)) is not None
        ):
            held.append(Held(f"gradient/{name}", "gradient", origin.module, gradient))
    return held


def describe(step: Step, fault: Fault, evidence: Evidence, folder: str, worker: str | None) -> str:
    origin = fault.origin
    where = f"{step.mode.name} step {step.mode_step}" + (f" on {worker}" if worker else "")
    place = _STAGE_OF_ROLE.get(origin.role, "weights")
    if origin.role in ("gradient", "loss") and all(
        entry.role != "activation" or entry in forward.model_outputs
        for forward in fault.failed.counted()
        for entry in forward.entries
    ):
        place += "; the layers' outputs were not recorded"
    stored = len(evidence.values)
    lacking = (
        f" ({evidence.left_out} more had changed, or did not fit evidence_bytes)" if evidence.left_out else ""
    )
    kept = f"Stored {stored} tensor{'' if stored == 1 else 's'} as evidence{lacking}"
    return (
        f"{'first' if fault.is_first else 'more'} {non_finite_kinds(origin.measurement)} at {where}, "
        f"in {origin.name} ({place}). "
        f"{kept if evidence.is_stored else 'The evidence did not fit max_bytes'}. "
        f"Open with: trialscope view {shlex.quote(folder)}"
    )
