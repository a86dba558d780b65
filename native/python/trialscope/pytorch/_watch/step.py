"""What has been seen of one step. It is written only at its end, when any evidence can go with it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import torch

from trialscope._arrays import Reading, measure_number
from trialscope.core.modes import ModeKeys
from trialscope.pytorch._names import Numbering
from trialscope.pytorch._taps import Site


class Entry(Reading):
    __slots__ = ("module", "name", "role")

    def __init__(self, name: str, role: str, module: str = "") -> None:
        self.name, self.role, self.module = name, role, module


class Held:
    """A tensor that is not copied unless it turns out to be evidence."""

    __slots__ = ("_version", "name", "role", "tensor")

    def __init__(self, name: str, role: str, tensor: torch.Tensor) -> None:
        self.name, self.role, self.tensor = name, role, tensor
        self._version = version_of(tensor)

    @property
    def size(self) -> int:
        return self.tensor.numel() * self.tensor.element_size()

    def unchanged(self) -> torch.Tensor | None:
        """None if it has been overwritten, or FSDP has freed it."""
        is_freed = not self.tensor.is_sparse and self.tensor.untyped_storage().nbytes() == 0
        return self.tensor if version_of(self.tensor) == self._version and not is_freed else None


def version_of(tensor: torch.Tensor) -> int | None:
    return None if tensor.is_inference() else tensor._version


@dataclass(slots=True)
class Call:
    site: Site
    outputs: list[Entry]
    held: list[Held]
    not_held: int
    is_suspect: bool


@dataclass
class Pass:
    """A batch's forward calls and backward pass. A step keeps its last, or the first that failed."""

    numbering: Numbering = field(default_factory=Numbering)
    batch: list[Held] = field(default_factory=list)
    has_given_batch: bool = False
    forward: list[Entry] = field(default_factory=list)
    model_outputs: list[Entry] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    last_outputs: list[Held] = field(default_factory=list)
    releases: bool = True
    held_storages: set[int] = field(default_factory=set)
    held_bytes: int = 0
    copied_bytes: int = 0
    tracks_gradients: bool = False
    has_backward: bool = False


@dataclass
class Evidence:
    origin: Entry
    values: dict[str, tuple[Entry, torch.Tensor]]
    left_out: int
    bytes_left: int
    is_stored: bool = True  # unless it has turned out not to fit max_bytes
    missed: "Step | None" = None  # an earlier one that went wrong, and that `every` left out


@dataclass
class Logged:
    """One name's values in a step."""

    entries: list[Entry] = field(default_factory=list)
    folded_sum: float = 0
    folded_count: int = 0

    def fold(self) -> None:
        """Keeps only the last, so that an endless step does not grow. They must have been delivered."""
        numbers = [number for entry in self.entries[:-1] if (number := entry.measurement.number) is not None]
        self.folded_sum += sum(numbers)
        self.folded_count += len(numbers)
        del self.entries[:-1]

    def combined(self, sums: bool = False) -> Entry:
        self.fold()
        (last,) = self.entries
        if last.measurement.number is None or self.folded_count == 0:
            return last
        total, entry = self.folded_sum + last.measurement.number, Entry(last.name, last.role)
        entry.measurement = measure_number(total if sums else total / (self.folded_count + 1))
        return entry


@dataclass
class Step:
    mode: ModeKeys
    mode_step: int
    is_recorded: bool
    weights: list[Entry] | None = None
    current: Pass = field(default_factory=Pass)
    logged: dict[str, Logged] = field(default_factory=dict)
    model_losses: Logged = field(default_factory=Logged)
    sums_model_losses: bool = False
    gradients: list[Entry] = field(default_factory=list)
    is_scaled: bool = False
    optimizer_figures: dict[str, Entry] = field(default_factory=dict)
    update_ratios: list[Entry] = field(default_factory=list)
    has_backward: bool = False
    is_over: bool = False
    stepped: set[int] = field(default_factory=set)  # the optimizers that have, by id
    evidence: Evidence | None = None

    @property
    def is_training(self) -> bool:
        """A model may well be trained in eval mode."""
        return self.mode is ModeKeys.TRAIN or self.has_backward

    def losses(self) -> Iterator[Entry]:
        for logged in (self.model_losses, *self.logged.values()):
            yield from (entry for entry in logged.entries if entry.role == "loss")
