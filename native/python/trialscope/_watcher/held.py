"""The tensors that are kept, uncopied, for as long as they might become evidence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from trialscope._arrays import to_native
from trialscope._recorder.labels import Label
from trialscope._watcher.entries import Entry


class HeldTensor:
    """A numpy array. An adapter's subclass holds its framework's tensors."""

    __slots__ = ("label", "size", "tensor")

    def __init__(self, label: Label, tensor: Any) -> None:
        self.label, self.tensor = label, tensor
        self.size: int = tensor.nbytes

    @property
    def pinned_size(self) -> int:
        """The memory that holding it keeps from being freed."""
        return self.size

    def copy_to_host(self) -> "HeldTensor | None":
        """None if it is no longer as it was when it was first held."""
        return HeldTensor(self.label, self.tensor.copy())

    def to_native(self) -> object:
        """Of a copy on the host."""
        return to_native(self.tensor)


@dataclass(slots=True)
class HeldCall:
    """One module's inputs and outputs."""

    module: str
    parameters: Mapping[str, object]  # its own
    outputs: tuple[Entry, ...]  # tuples, which the garbage collector can soon leave alone
    tensors: tuple[HeldTensor, ...]
    not_held: int
    is_suspect: bool


@dataclass(slots=True)
class HeldTensors:
    """Of one call of the model: its batch and its first modules' tensors, up to the budget; and as much again
    of copies of the suspect ones'."""

    budget: int = 0
    batch: list[HeldTensor] = field(default_factory=list)
    batch_not_held: int = 0
    calls: list[HeldCall] = field(default_factory=list)
    last_outputs: list[HeldTensor] = field(default_factory=list)
    held_bytes: int = 0
    copied_bytes: int = 0
    releases_early: bool = True
    has_refused: bool = False  # a tensor, for lack of room
    _storages: set[int] = field(default_factory=set)

    @property
    def pinned_size(self) -> int:
        ends = sum(each.pinned_size for each in self.last_outputs)
        ends += sum(each.pinned_size - each.size for each in self.batch)
        return self.held_bytes + self.copied_bytes + ends

    def hold_input(self, held: HeldTensor, storage: int | None) -> None:
        """By its own size, since a batch is often a view of a whole data set."""
        if self.held_bytes + held.size > self.budget:
            self.batch_not_held += 1
            return
        self.batch.append(held)
        self.held_bytes += held.size
        if storage is not None:
            self._storages.add(storage)

    def reserve(self, storage: int, size: int) -> bool:
        """Whether there is room for the memory at that address, which counts once however many share it."""
        if storage not in self._storages:
            if self.held_bytes + size > self.budget:
                self.has_refused = True
                return False
            self._storages.add(storage)
            self.held_bytes += size
        return True

    def release(self) -> None:
        self.batch_not_held += len(self.batch)
        self.batch, self.calls, self.last_outputs, self._storages = [], [], [], set()
        self.budget = self.held_bytes = self.copied_bytes = 0
