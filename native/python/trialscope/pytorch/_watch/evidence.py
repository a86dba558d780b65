"""What is stored of the step at which a fault began, and the line that tells of it."""

import shlex

from trialscope._arrays import non_finite_kinds
from trialscope.pytorch._names import NamedParameter
from trialscope.pytorch._tensors import plain
from trialscope.pytorch._watch.step import Entry, Evidence, Held, Step


def gather(step: Step, origin: Entry, parameters: list[NamedParameter], budget: int) -> Evidence:
    """Copies the failing module's inputs, outputs and parameters, and the batch, the smallest first."""
    calls = step.current.calls
    if origin.role == "activation":
        call = next((each for each in calls if origin in each.outputs), None)
    else:
        call = next((each for each in calls if each.site.name == origin.module), None)
    wanted = [(held, "") for held in step.current.batch]
    wanted += [(held, origin.module) for held in call.held] if call is not None else []
    wanted += _last_outputs(step) if origin.role == "loss" else []
    wanted += [(held, origin.module) for held in _of_parameters(step, origin, parameters)]
    evidence = Evidence(
        origin, {}, call.not_held if call is not None else int(origin.role == "activation"), budget
    )
    _copy(evidence, wanted)
    return evidence


def blame_loss(step: Step, evidence: Evidence, loss: Entry) -> None:
    """For a loss that was logged after its gradients had been taken for the origin."""
    evidence.origin = loss
    _copy(evidence, _last_outputs(step))


def _last_outputs(step: Step) -> list[tuple[Held, str]]:
    """A loss is made from what the model gave last."""
    modules = {entry.name: entry.module for entry in step.current.forward}
    return [(held, modules[held.name]) for held in step.current.last_outputs]


def _copy(evidence: Evidence, wanted: list[tuple[Held, str]]) -> None:
    new = {held.name: (held, module) for held, module in wanted if held.name not in evidence.values}
    for held, module in sorted(new.values(), key=lambda each: each[0].size):
        tensor = held.unchanged()
        if tensor is None or held.size > evidence.bytes_left:
            evidence.left_out += 1
            continue
        evidence.bytes_left -= held.size
        copy = tensor.to("cpu", copy=True)
        evidence.values[held.name] = (
            Entry(held.name, held.role, module),
            copy.to_dense() if copy.is_sparse else copy,
        )


def _of_parameters(step: Step, origin: Entry, parameters: list[NamedParameter]) -> list[Held]:
    """With their gradients, if it was in those that the fault appeared."""
    held = []
    for name, parameter, role, _ in () if step.stepped else parameters:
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
    stage = {"gradient": "backward pass", "input": "batch", "loss": "loss", "activation": "forward pass"}
    where = f"{step.mode.name} step {step.mode_step}" + (f" on {worker}" if worker else "")
    place = stage.get(origin.role, "weights")
    if origin.role in ("gradient", "loss") and all(
        each.role != "activation" or each in step.current.model_outputs for each in step.current.forward
    ):
        place += "; the layers' outputs were not recorded"
    if evidence.missed is not None:
        place += f"; the loss had gone wrong at step {evidence.missed.mode_step}, which `every` left out"
    stored = len(evidence.values)
    lacking = (
        f" ({evidence.left_out} more had changed, or did not fit evidence_bytes)" if evidence.left_out else ""
    )
    kept = f"Stored {stored} tensor{'' if stored == 1 else 's'} as evidence{lacking}"
    return (
        f"first {non_finite_kinds(origin.measurement)} at {where}, in {origin.name} ({place}). "
        f"{kept if evidence.is_stored else 'The evidence did not fit max_bytes'}. "
        f"Open with: python -m trialscope view {shlex.quote(folder)}"
    )
