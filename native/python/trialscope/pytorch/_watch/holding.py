"""Keeps a pass's tensors for as long as they might become evidence.

On the CPU it is known at once what is finite, so most can go early. That matters for speed: memory that is
held is not reused while it is still in the cache.
"""

from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter

import torch

from trialscope import _native
from trialscope._recorder.labels import Label
from trialscope._watcher.entries import Entry
from trialscope._watcher.held import HeldCall, HeldTensor, HeldTensors
from trialscope.pytorch import _measurer
from trialscope.pytorch._compiled.loans import is_lending
from trialscope.pytorch._names import name_tensors
from trialscope.pytorch._taps import Site
from trialscope.pytorch._tensors import readable, to_native, version_of

_LEAST_RELEASED_BYTES = 4 << 20  # below which looking at the gradients costs more than it saves
_IS_DELIVERED = attrgetter("is_delivered")


@lru_cache(1 << 14)
def input_label(name: str, module: str, op: str) -> Label:
    return Label(name, "input", "inputs", module, "", op)


def _size_of(tensor: torch.Tensor) -> int:
    return tensor.numel() * tensor.itemsize


class HeldTorchTensor(HeldTensor):
    __slots__ = ("_version",)
    tensor: torch.Tensor

    def __init__(self, label: Label, tensor: torch.Tensor) -> None:
        """The tensor is a readable one. It is held without its graph."""
        self.label, self.tensor, self._version = label, tensor.detach(), version_of(tensor)
        self.size = _size_of(tensor)

    @property
    def pinned_size(self) -> int:
        """A view keeps all of its base in memory."""
        return self.size if self.tensor.is_sparse else self.tensor.untyped_storage().nbytes()

    @property
    def is_unchanged(self) -> bool:
        """It may have been overwritten, or freed by FSDP."""
        is_freed = not self.tensor.is_sparse and self.tensor.untyped_storage().nbytes() == 0
        return version_of(self.tensor) == self._version and not is_freed

    def copy_to_host(self) -> HeldTensor | None:
        if not self.is_unchanged:
            return None
        copy = self.tensor.to("cpu", copy=True)
        return HeldTorchTensor(self.label, copy.to_dense() if copy.is_sparse else copy)

    def to_native(self) -> object:
        return to_native(self.tensor)


def hold_call(
    held: HeldTensors,
    site: Site,
    inputs: object,
    outputs: dict[Entry, torch.Tensor],
    is_unusual: Callable[[Entry], bool],
    awaits_gradients: bool,
    may_be_last: bool,
) -> None:
    """Unless it `may_be_last`, the model's own outputs are yet to come."""
    is_known = all(map(_IS_DELIVERED, outputs))
    if held.has_refused and not (is_known or may_be_last or _has_room(held, outputs)):
        return  # as for most of a large model's layers on a GPU, where the host's time is scarce
    is_suspect = is_known and any(map(is_unusual, outputs))
    is_copied = is_suspect and held.copied_bytes < held.budget
    is_lent = is_lending()  # and so is kept only as a copy, and has come without its inputs
    if may_be_last:
        fits = not is_lent and _has_room(held, outputs)
        held.last_outputs = [HeldTorchTensor(entry.label, each) for entry, each in outputs.items() if fits]
    can_have_fault = not is_known or is_suspect or (awaits_gradients and site.module._parameters)
    if not (is_copied or (can_have_fault and not is_lent and held.held_bytes < held.budget)):
        return
    named, kept = name_tensors(f"{site.name}_input", inputs, {}), []
    for name, value in () if is_lent else named:
        if (tensor := readable(value)) is not None and (own := _kept(held, tensor, is_copied)) is not None:
            kept.append(HeldTorchTensor(input_label(name, site.name, site.op), own))
    for entry, tensor in outputs.items():
        if (own := _kept(held, tensor, is_copied, is_lent)) is not None:
            kept.append(HeldTorchTensor(entry.label, own))
    not_held = len(named) + len(outputs) - len(kept)
    parameters = site.module._parameters
    held.calls.append(HeldCall(site.name, parameters, tuple(outputs), tuple(kept), not_held, is_suspect))


def _has_room(held: HeldTensors, outputs: dict[Entry, torch.Tensor]) -> bool:
    return held.held_bytes + sum(map(_size_of, outputs.values())) <= held.budget


def _kept(
    held: HeldTensors, tensor: torch.Tensor, is_copied: bool, is_lent: bool = False
) -> torch.Tensor | None:
    """The tensor or a copy of it, if there is room."""
    if tensor.is_sparse:
        return None
    if is_copied and (size := _size_of(tensor)) <= held.budget:
        held.copied_bytes += size
        return tensor.detach().clone()
    storage = tensor.untyped_storage()
    return tensor if not is_lent and held.reserve(storage.data_ptr(), storage.nbytes()) else None


def release_behind(held: HeldTensors, parameter: torch.Tensor) -> None:
    """A backward pass that has come this far with finite gradients is done with the later calls."""
    held.releases_early &= held.held_bytes >= _LEAST_RELEASED_BYTES
    if not held.releases_early:
        return
    gradient, calls = parameter.grad, held.calls
    if gradient is None:
        return
    gradient = readable(gradient) if gradient.is_cpu and not _measurer.is_asynchronous(gradient) else None
    if gradient is None or _native.finiteness(
        to_native(gradient.values() if gradient.is_sparse else gradient)
    ):
        held.releases_early = False
        return
    for at in range(len(calls) - 1, -1, -1):
        if id(parameter) in map(id, calls[at].parameters.values()):
            calls[at + 1 :] = [call for call in calls[at + 1 :] if call.is_suspect]
            return
