"""Keeps a pass's tensors for as long as they might become evidence.

On the CPU it is known at once what is finite, so most can go early. That matters for speed: memory that is
held is not reused while it is still in the cache.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from trialscope.pytorch import _measurer
from trialscope.pytorch._names import Numbering
from trialscope.pytorch._taps import Site
from trialscope.pytorch._tensors import plain
from trialscope.pytorch._watch.entries import Entry

_LEAST_RELEASED_BYTES = 4 << 20  # below which looking at the gradients costs more than it saves


def version_of(tensor: torch.Tensor) -> int | None:
    return None if tensor.is_inference() else tensor._version


class Held:
    """A tensor that is not copied unless it turns out to be evidence."""

    __slots__ = ("_version", "module", "name", "role", "tensor")

    def __init__(self, name: str, role: str, module: str, tensor: torch.Tensor) -> None:
        self.name, self.role, self.module, self.tensor = name, role, module, tensor
        self._version = version_of(tensor)

    @property
    def size(self) -> int:
        return self.tensor.numel() * self.tensor.element_size()

    @property
    def pinned_size(self) -> int:
        """A view keeps all of its base in memory."""
        return self.size if self.tensor.is_sparse else self.tensor.untyped_storage().nbytes()

    def unchanged(self) -> torch.Tensor | None:
        """None if it has been overwritten, or FSDP has freed it."""
        is_freed = not self.tensor.is_sparse and self.tensor.untyped_storage().nbytes() == 0
        return self.tensor if version_of(self.tensor) == self._version and not is_freed else None


@dataclass(slots=True)
class Call:
    site: Site
    outputs: list[Entry]
    held: list[Held]
    not_held: int
    is_suspect: bool


@dataclass
class Holdings:
    """Of one forward call: its batch and its first modules' tensors, up to the budget; and as much again of
    copies of the suspect ones'."""

    budget: int = 0
    awaits_gradients: bool = False
    batch: list[Held] = field(default_factory=list)
    batch_not_held: int = 0
    calls: list[Call] = field(default_factory=list)
    last_outputs: list[Held] = field(default_factory=list)
    _storages: set[int] = field(default_factory=set)
    _held_bytes: int = 0
    _copied_bytes: int = 0
    _releases: bool = True

    @property
    def pinned_size(self) -> int:
        ends = sum(each.pinned_size for each in self.last_outputs)
        ends += sum(each.pinned_size - each.size for each in self.batch)
        return self._held_bytes + self._copied_bytes + ends

    def hold_input(self, held: Held) -> None:
        """By its own size, since a batch is often a view of a whole data set."""
        if self._held_bytes + held.size > self.budget:
            self.batch_not_held += 1
            return
        self.batch.append(held)
        self._held_bytes += held.size
        if not held.tensor.is_sparse:
            self._storages.add(held.tensor.untyped_storage().data_ptr())

    def hold_call(
        self,
        site: Site,
        inputs: object,
        outputs: dict[Entry, torch.Tensor],
        is_unusual: Callable[[Entry], bool],
        is_surplus: bool,
    ) -> None:
        is_known = all(hasattr(entry, "measurement") for entry in outputs)
        is_suspect = is_known and any(map(is_unusual, outputs))
        is_copied = is_suspect and self._copied_bytes < self.budget
        made = [Held(entry.name, entry.role, site.name, tensor) for entry, tensor in outputs.items()]
        self.last_outputs = made if self._held_bytes + sum(each.size for each in made) <= self.budget else []
        has_gradients = self.awaits_gradients and not is_surplus and site.module._parameters
        can_have_fault = not is_known or is_suspect or has_gradients
        if not is_copied and (not can_have_fault or self._held_bytes >= self.budget):
            return
        named = Numbering().name(f"{site.name}_input", inputs)
        found = [
            Held(name, "input", site.name, tensor)
            for name, value in named
            if (tensor := plain(value)) is not None
        ]
        held = []
        for each in found + made:
            if each.tensor.is_sparse:
                continue
            if is_copied and each.size <= self.budget:
                self._copied_bytes += each.size
                held.append(Held(each.name, each.role, each.module, each.tensor.clone()))
            elif self._has_room_for(each.tensor):
                held.append(each)
        self.calls.append(Call(site, list(outputs), held, len(named) + len(outputs) - len(held), is_suspect))

    def release_behind(self, parameter: torch.Tensor) -> None:
        """A backward pass that has come this far with finite gradients is done with the later calls."""
        if not self._releases or self._held_bytes < _LEAST_RELEASED_BYTES:
            return
        gradient, calls = parameter.grad, self.calls
        if gradient is None or _measurer.is_asynchronous(gradient):
            return
        gradient = plain(gradient) if gradient.is_cpu and gradient.is_floating_point() else None
        if gradient is None or not math.isfinite(gradient.sum().item()):
            self._releases = False
            return
        for at in reversed(range(len(calls))):
            if any(each is parameter for each in calls[at].site.module._parameters.values()):
                calls[at + 1 :] = [call for call in calls[at + 1 :] if call.is_suspect]
                return

    def release(self) -> None:
        self.batch_not_held += len(self.batch)
        self.batch, self.calls, self.last_outputs, self._storages = [], [], [], set()
        self.budget = self._held_bytes = self._copied_bytes = 0

    def _has_room_for(self, tensor: torch.Tensor) -> bool:
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in self._storages:
            if self._held_bytes + storage.nbytes() > self.budget:
                return False
            self._storages.add(storage.data_ptr())
            self._held_bytes += storage.nbytes()
        return True
