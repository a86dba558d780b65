"""What has been seen of one step."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from trialscope.core.modes import ModeKeys
from trialscope.pytorch._watch.entries import Entry, Logged
from trialscope.pytorch._watch.passes import Forward, Pass


@dataclass
class Evidence:
    values: dict[str, tuple[Entry, torch.Tensor]]
    left_out: int
    bytes_left: int
    is_stored: bool = True  # unless it has turned out not to fit max_bytes


@dataclass(eq=False)
class Fault:
    """An unexpected NaN or infinity, and the pass that had it."""

    origin: Entry
    failed: Pass
    forward: Forward | None  # the call, if it showed there
    trained_before: Pass | None
    known_losses: set[Entry]
    is_dropped: bool = False  # the loop went on to another batch, with none of this one's gradients
    is_fatal: bool = False  # it is in the weights, or about to be
    evidence: Evidence | None = None  # if it is one to report
    is_first: bool = True  # to show its kind of value
    is_told: bool = False


class Gradient(NamedTuple):
    entry: Entry
    storage: StorageWeakRef  # to tell when `grad` has been given another tensor


class Stored(NamedTuple):
    """What a step's event file holds."""

    tensors: list[Entry]
    size: int


@dataclass(eq=False)
class Step:
    mode: ModeKeys
    mode_step: int  # for an EVAL step, a guess until it has a number
    is_measured: bool
    is_due: bool = False  # under `every`. What is measured may turn out not to be
    is_partial: bool = False  # its measuring began only once it had gone wrong

    weights: dict[str, Entry] = field(default_factory=dict)
    has_all_weights: bool = False
    current: Pass = field(default_factory=Pass)
    trained: Pass | None = None  # the last that gave gradients
    logged: dict[str, Logged] = field(default_factory=dict)
    model_losses: Logged = field(default_factory=Logged)  # of the calls that were trained on
    sums_model_losses: bool = False
    gradients: dict[int, Gradient] = field(default_factory=dict)  # by parameter, in the order that they came
    unapplied: set[int] = field(default_factory=set)  # the parameters whose optimizers did not step
    is_scaled: bool = False
    optimizer_figures: dict[str, Entry] = field(default_factory=dict)
    update_ratios: list[Entry] = field(default_factory=list)
    unscaled: set[int] = field(default_factory=set)  # optimizers, by id
    stepped: set[int] = field(default_factory=set)
    fault: Fault | None = None
    dropped_origin: Entry | None = None  # of a fault that a later one has displaced

    number: int | None = None  # global, from when it is first written
    wall_time: float = 0
    stored: Stored | None = None
    has_news: bool = True  # since it was last written
    drafts: int = 0
    is_judged: bool = False

    @property
    def shown(self) -> Pass:
        """The pass that went wrong, or else the last that was trained on."""
        return self.fault.failed if self.fault is not None else self.trained or self.current

    @property
    def is_kept(self) -> bool:
        return self.is_measured and (self.is_due or self.fault is not None)

    def gradient_entries(self) -> Iterator[Entry]:
        return (each.entry for each in self.gradients.values())

    def has_finite_gradients(self) -> bool:
        return all(entry.measurement.is_finite for entry in self.gradient_entries())

    def logged_losses(self) -> Iterator[Entry]:
        for logged in self.logged.values():
            yield from (entry for entry in logged.entries if entry.role == "loss")

    def absorb(self, other: "Step") -> None:
        """Takes over what had seemed to be an evaluation, and has turned out to be part of this step."""
        for name, logged in other.logged.items():
            self.logged.setdefault(name, Logged()).extend(logged)
        self.model_losses.extend(other.model_losses)
        self.sums_model_losses |= other.sums_model_losses
        if not self.weights:
            self.weights, self.has_all_weights = other.weights, other.has_all_weights
        if other.trained is not None or self.trained is None:
            self.current, self.trained, self.gradients = other.current, other.trained, other.gradients
            self.is_scaled, self.optimizer_figures = other.is_scaled, other.optimizer_figures
            self.is_measured, self.is_partial = other.is_measured, other.is_partial
        self.fault = self.fault or other.fault

    def release(self) -> None:
        for each in (self.current, self.trained, self.fault.failed if self.fault is not None else None):
            if each is not None:
                each.release()
