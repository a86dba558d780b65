"""What has been seen of one step."""

from collections.abc import Collection
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from trialscope._arrays import Reading, measure_number
from trialscope._observations.log import Observation
from trialscope._recorder.labels import Label
from trialscope._trace.facts import Trace
from trialscope._watcher.entries import Entry, LoggedValues
from trialscope._watcher.held import HeldTensor
from trialscope._watcher.losses import BackwardLosses
from trialscope._watcher.moments import Moment
from trialscope._watcher.passes import ForwardPass, ModelCall
from trialscope._watcher.states import NEXT_STAGES, Stage, StepEvent
from trialscope._watcher.trainer_loss import TrainerLoss
from trialscope.modes import ModeKeys

_ENTRY = attrgetter("entry")


@dataclass
class Evidence:
    values: dict[str, HeldTensor]  # copies on the host
    left_out: int
    bytes_left: int
    is_stored: bool = True  # unless it has turned out not to fit max_bytes


@dataclass(eq=False)
class Fault:
    """An unexpected NaN or infinity, and the pass that had it."""

    origin: Entry
    failed: ForwardPass
    call: ModelCall | None  # the call, if it showed there
    trained_before: ForwardPass | None
    known_losses: set[Entry]
    is_dropped: bool = False  # the loop went on to another batch, with none of this one's gradients
    is_fatal: bool = False  # it is in the weights, or about to be
    evidence: Evidence | None = None  # if it is one to report
    held_pass: object = None  # what the meter needs to trace it, until it has
    trace: Trace | None = None
    is_first: bool = True  # to show its kind of value
    is_told: bool = False
    awaits_log: bool = False  # the loop is likely to log the loss at fault under another name


@dataclass
class Spoiled:
    """A buffer, or the optimizer's state, that a sound pass has left non-finite."""

    label: Label
    trace: Trace | None
    is_told: bool = False


class Gradient(NamedTuple):
    entry: Entry
    storage: Any = None  # by which the adapter tells that the parameter has been given another


class Stored(NamedTuple):
    """What a step's event file holds."""

    tensors: list[HeldTensor]
    size: int


@dataclass(eq=False, slots=True)
class Step:
    mode: ModeKeys
    mode_step: int  # for an EVAL step, a guess until it has a number
    is_measured: bool
    is_sampled: bool = False  # `every` has had it measured, on all workers, and not a fault on this one
    is_due: bool = False  # under `every`. What is measured may turn out not to be
    is_partial: bool = False  # its measuring began only once it had gone wrong
    is_endless: bool = False  # it has had so many batches with no update that their mean is no step's loss

    # If the framework gave it all at once: its tensors in their order, with what is held of each.
    whole: dict[Entry, HeldTensor | None] | None = None
    weights: dict[str, Entry] = field(default_factory=dict)
    has_all_weights: bool = False
    current: ForwardPass = field(default_factory=ForwardPass)
    trained: ForwardPass | None = None  # the last that gave gradients
    passes: int = 0  # that did
    moment: Moment | None = None  # of the latest, if the loop went on before that was judged
    logged: dict[str, LoggedValues] = field(default_factory=dict)
    model_losses: LoggedValues = field(default_factory=LoggedValues)  # of the calls that were trained on
    sums_model_losses: bool = False
    trainer_loss: TrainerLoss | None = None  # in place of the model's, and of the backward passes'
    backward_losses: BackwardLosses = field(default_factory=BackwardLosses)
    gradients: dict[int, Gradient] = field(default_factory=dict)  # by parameter, in the order that they came
    unmeasured_gradients: object = None  # the meter's mark on them, while more passes are expected
    arrivals: dict[int, None] = field(default_factory=dict)  # the parameters that its passes reached
    spent_gradients: set[int] = field(default_factory=set)  # by parameter: used or changed, so not to be read
    unapplied: set[int] = field(default_factory=set)  # the parameters whose optimizers did not step
    has_gradient_shards: bool = False  # its gradients are not all of the model's, and so do not give the norm
    gradient_norm: Reading | None = None  # the whole model's, if the adapter has learnt it in another way
    terms: set[Entry] = field(default_factory=set)  # that have only this worker's term of a sum over several
    is_scaled: bool = False
    has_overflowed: bool | None = None  # its scaled gradients, once they have been looked at
    futile_scale: float | None = None  # the loss scale, if they were not finite without it either
    optimizer_figures: dict[str, Entry] = field(default_factory=dict)
    update_ratios: list[Entry] = field(default_factory=list)
    awaits_weights: bool = False  # its optimizer has stepped on copies, which the loop has yet to bring back
    buffers: list[Entry] = field(default_factory=list)
    optimizer_state: dict[str, Entry] = field(default_factory=dict)
    unscaled: set[int] = field(default_factory=set)  # optimizers, by id
    stepped: set[int] = field(default_factory=set)
    has_ended: bool = False  # its training has, so the weights may have moved
    fault: Fault | None = None
    spoiled: Spoiled | None = None
    spike_batch: dict[str, HeldTensor] | None = None  # once its loss has been looked at. Seldom has any
    dropped_origin: Entry | None = None  # of a fault that a later one has displaced

    number: int | None = None  # global, from when it is first written
    wall_time: float = 0
    stored: Stored | None = None
    stored_trace: Trace | None = None
    observations: list[Observation] = field(default_factory=list)
    drafts: int = 0
    stage: Stage = Stage.OPEN

    def advance(self, event: StepEvent) -> None:
        self.stage = NEXT_STAGES[self.stage].get(event, self.stage)

    @property
    def shown(self) -> ForwardPass:
        """The pass that went wrong, or else the last that was trained on."""
        return self.fault.failed if self.fault is not None else self.trained or self.current

    @property
    def trace(self) -> Trace | None:
        return (self.fault and self.fault.trace) or (self.spoiled and self.spoiled.trace) or None

    @property
    def has_news(self) -> bool:
        """Whether something has gone wrong in it that is to be reported."""
        return self.spoiled is not None or (self.fault is not None and self.fault.evidence is not None)

    @property
    def counts_gradients(self) -> bool:
        """As a sign of a fault. A loss scaler makes them overflow on purpose."""
        return not self.is_scaled or self.futile_scale is not None

    @property
    def is_kept(self) -> bool:
        return self.is_measured and (self.is_due or self.fault is not None)

    @property
    def is_inconclusive(self) -> bool:
        """A whole step with neither its tensors nor a loss of its own shows nothing of the run's health."""
        return (
            self.whole is not None
            and not self.is_measured
            and all(entry.label.role != "loss" for call in self.current.calls for entry in call.entries)
        )

    def set_gradient_norm(self, norm: float) -> None:
        self.gradient_norm = Reading()
        self.gradient_norm.measurement = measure_number(norm)

    def gradient_entries(self) -> list[Entry]:
        return list(map(_ENTRY, self.gradients.values()))

    def has_finite_gradients(self, among: Collection[int] = ()) -> bool:
        """Of the parameters with these ids, or else of all."""
        return all(
            each.entry.measurement.is_finite
            for key, each in self.gradients.items()
            if not among or key in among
        )

    def logged_losses(self) -> list[Entry]:
        return [
            entry for each in self.logged.values() for entry in each.entries if entry.label.role == "loss"
        ]

    def absorb(self, other: "Step") -> None:
        """Takes over what had seemed to be an evaluation, and has turned out to be part of this step."""
        for name, logged in other.logged.items():
            self.logged.setdefault(name, LoggedValues()).extend(logged)
        self.model_losses.extend(other.model_losses)
        self.terms |= other.terms
        self.sums_model_losses |= other.sums_model_losses
        self.backward_losses = self.backward_losses.followed_by(other.backward_losses)
        self.arrivals |= other.arrivals
        if not self.weights:
            self.weights, self.has_all_weights = other.weights, other.has_all_weights
        if other.trained is not None or self.trained is None:
            self.current, self.trained, self.gradients = other.current, other.trained, other.gradients
            self.has_gradient_shards, self.gradient_norm = other.has_gradient_shards, other.gradient_norm
            self.is_scaled, self.optimizer_figures = other.is_scaled, other.optimizer_figures
            self.has_overflowed, self.futile_scale = other.has_overflowed, other.futile_scale
            self.is_measured, self.is_partial = other.is_measured, other.is_partial
        self.buffers, self.is_due = other.buffers or self.buffers, self.is_due or other.is_due
        self.fault, self.spoiled = self.fault or other.fault, self.spoiled or other.spoiled

    def release(self) -> None:
        self.moment = None
        if self.fault is not None:
            self.fault.held_pass = None
            self.fault.failed.release()
        if self.whole is not None:
            self.whole = dict.fromkeys(self.whole)
        self.current.release()
        if self.trained is not None and self.trained is not self.current:
            self.trained.release()
