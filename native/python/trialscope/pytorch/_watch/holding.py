"""Keeps a pass's tensors for as long as they might become evidence.

On the CPU it is known at once what is finite, so most can go early. That matters for speed: memory that is
held is not reused while it is still in the cache.
"""

import math
from collections.abc import Callable

import torch

from trialscope.pytorch import _gauge
from trialscope.pytorch._names import Numbering
from trialscope.pytorch._taps import Site
from trialscope.pytorch._tensors import plain
from trialscope.pytorch._watch.step import Call, Entry, Held, Pass

_LEAST_RELEASED_BYTES = 4 << 20  # below which looking at the gradients costs more than it saves


def hold(
    current: Pass,
    site: Site,
    inputs: object,
    outputs: dict[Entry, torch.Tensor],
    budget: int,
    is_unusual: Callable[[Entry], bool],
) -> None:
    """The first calls' tensors, up to the budget; and as much again of copies of the suspect ones'."""
    is_known = all(hasattr(entry, "measurement") for entry in outputs)
    is_suspect = is_known and any(map(is_unusual, outputs))
    is_copied = is_suspect and current.copied_bytes < budget
    made = [Held(entry.name, entry.role, tensor) for entry, tensor in outputs.items()]
    current.last_outputs = made if current.held_bytes + sum(each.size for each in made) <= budget else []
    can_have_fault = not is_known or is_suspect or site.module._parameters  # in their gradients
    if not is_copied and (not can_have_fault or current.held_bytes >= budget):
        return
    named = Numbering().name(f"{site.name}_input", inputs)
    found = [Held(name, "input", tensor) for name, value in named if (tensor := plain(value)) is not None]
    held = []
    for each in found + made:
        if each.tensor.is_sparse:
            continue
        if is_copied and each.size <= budget:
            current.copied_bytes += each.size
            held.append(Held(each.name, each.role, each.tensor.clone()))
        elif _has_room_for(current, each.tensor, budget):
            held.append(each)
    current.calls.append(Call(site, list(outputs), held, len(named) + len(outputs) - len(held), is_suspect))


def _has_room_for(current: Pass, tensor: torch.Tensor, budget: int) -> bool:
    storage = tensor.untyped_storage()
    if storage.data_ptr() not in current.held_storages:
        if current.held_bytes + storage.nbytes() > budget:
            return False
        current.held_storages.add(storage.data_ptr())
        current.held_bytes += storage.nbytes()
    return True


def release_behind(current: Pass, parameter: torch.Tensor) -> None:
    """A backward pass that has come this far with finite gradients is done with the later calls."""
    if not current.releases or current.held_bytes < _LEAST_RELEASED_BYTES:
        return
    gradient, calls = parameter.grad, current.calls
    if gradient is None or _gauge.is_asynchronous(gradient):
        return
    gradient = plain(gradient) if gradient.is_cpu and gradient.is_floating_point() else None
    if gradient is None or not math.isfinite(gradient.sum().item()):
        current.releases = False
        return
    for at in reversed(range(len(calls))):
        if any(each is parameter for each in calls[at].site.module._parameters.values()):
            calls[at + 1 :] = [call for call in calls[at + 1 :] if call.is_suspect]
            return
