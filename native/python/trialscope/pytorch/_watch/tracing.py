"""Keeps a tape of each pass, and gives the watcher the trace of one that fails."""

import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import ParamSpec

import torch
from torch import nn
from torch.optim import Optimizer

from trialscope._recorder.labels import RECEIVE, Label
from trialscope._recorder.recording import Recording
from trialscope._trace.facts import Trace
from trialscope._trace.sources import remember_sources
from trialscope._watcher.options import Options
from trialscope._watcher.step import Fault, Step
from trialscope.pytorch._deepspeed.engines import engine_of
from trialscope.pytorch._listen.interception import interceptors
from trialscope.pytorch._names import Inventory, NamedParameter
from trialscope.pytorch._tensors import this_worker
from trialscope.pytorch._trace.model_state import ModelLayout
from trialscope.pytorch._trace.playback import Failure
from trialscope.pytorch._trace.rerun import fails_again, rejected_tensor, trace_failure
from trialscope.pytorch._trace.stacks import Stack, stack_from
from trialscope.pytorch._trace.stored_step import store
from trialscope.pytorch._trace.update import trace_update
from trialscope.pytorch._watch.taping import Taper

P = ParamSpec("P")
_REJECTION = re.compile(r"\b(nans?|infs?)\b|finite|invalid values|between 0 and 1", re.IGNORECASE)
_LEAST_SOUND_SCALE = 0.5  # where a scaler's search ends, after 17 skipped steps
_NO_TAPE = (
    "the pass was not seen, as it ran in another thread, a transform, a CUDA graph, "
    "or code that is compiled whole"
)
_WEIGHTS_CHANGED = "the loop had changed weights by the time that the GPU's figures came"
_GRADIENTS_GONE = "the gradients were gone when the GPU's figures came, and there was no room for a copy"


@dataclass
class Recalled:
    """What stands for the present while a pass or an update is judged late."""

    failure: Failure | None
    scale: torch.Tensor | None = None  # of the loss
    stack: Stack | None = None  # of the update
    has_weights: bool = True
    has_gradients: bool = True
    # Weakly, of the gradients that copies stand for.
    storages: dict[int, object] = field(default_factory=dict)


def _cautiously(work: Callable[P, Trace | None]) -> Callable[P, Trace | None]:
    """A rerun that goes wrong costs the run its trace, and not its recording."""

    def cautious(*arguments: P.args, **keywords: P.kwargs) -> Trace | None:
        try:
            return work(*arguments, **keywords)
        except Exception as error:
            return Trace("pytorch", "not_run", f"the attempt raised {type(error).__name__}")

    return cautious


class Tracing:
    def __init__(
        self, model: nn.Module, recording: Recording, options: Options, inventory: Callable[[], Inventory]
    ) -> None:
        self._model, self._budget, self._inventory = model, options.evidence_bytes, inventory
        self._is_on = options.trace
        self._layout: ModelLayout | None = None
        self._has_raised = False
        self.recalled: Recalled | None = None
        self.has_heard_change = False  # of the gradients, by PyTorch's own clipping or unscaling
        self._looks_by_hand = False
        self.taper = Taper(recording, self._budget, self._current_layout, options.trace)

    def connect(self, leaving: ExitStack) -> None:
        if not self._is_on:
            return
        remember_sources()
        taper = self.taper
        for interceptor in taper.interceptor, taper.late.interceptor:
            leaving.enter_context(interceptors.including(interceptor))
            leaving.callback(interceptor.remove)
        leaving.callback(taper.close)

    def _current_layout(self) -> ModelLayout:
        if self._layout is None or self._layout.inventory is not self._inventory():
            self._layout = ModelLayout(self._model, self._inventory())
        return self._layout

    def tapes_writes(self) -> bool:
        """That the loop itself makes to gradients or weights."""
        late = self.taper.late
        return late.tape is not None or (late.writes_by_hand and not late.has_given_up)

    def sees_writes(self) -> bool:
        """Whether the loop is known to make none. One through `.data` would change no version."""
        late = self.taper.late
        return self._is_on and not late.writes_by_hand and (self.has_heard_change or not late.has_given_up)

    def note_coming_update(self) -> None:
        self._looks_by_hand |= self.taper.late.tape is not None and not self.has_heard_change

    def sees_gradient_writes(self) -> bool:
        """A loop that only looks at them in its first step may clip them in a later one."""
        return self.sees_writes() and not self._looks_by_hand

    def hold_pass(self) -> Failure | None:
        if self.recalled is not None:
            return self.recalled.failure and replace(self.recalled.failure)
        if self.taper.tape is None:
            return None
        failure = Failure.on(self.taper.tape)
        if self._has_raised and (unfinished := self.taper.unfinished_call()) is not None:
            failure.calls.append(unfinished)
        failure.is_rejected = self._has_raised
        return failure

    def find_rejected(self, error: BaseException) -> torch.Tensor | None:
        """A distribution, a sampler or an assertion may stop at a NaN before it has reached any loss."""
        is_telling = isinstance(error, AssertionError) or _REJECTION.search(str(error))
        tape = self.taper.tape
        if not is_telling or tape is None or tape.obstacle or tape.backward is not None:
            return None
        self._has_raised = True
        with suppress(Exception):
            if (failure := self.hold_pass()) and (found := rejected_tensor(failure)) is not None:
                return found
        self._has_raised = False
        return None

    @_cautiously
    def trace(self, step: Step, fault: Fault) -> Trace | None:
        label, failure, fault.held_pass = fault.origin.label, fault.held_pass, None
        if label.op == RECEIVE:
            return Trace(
                "pytorch", "not_run", "the stage before this one sent it, so it began there or earlier"
            )
        if label.role in ("weight", "bias"):
            return self._trace_by_hand(self._parameter_named(label.name).parameter, label.name)
        if label.role == "gradient" and (trace := self._trace_by_hand(self._gradient_named(label.name))):
            return trace
        if step.stepped or not self._is_on:  # after an update, the weights are not those that it had
            return None
        if not isinstance(failure, Failure):
            return Trace("pytorch", "not_run", _NO_TAPE)
        parameters = {id(each.parameter): each.parameter for each in self._inventory().parameters}
        spoiled = [key for key, each in step.gradients.items() if not each.entry.measurement.is_finite]
        failure.gradients = (
            [parameters[key] for key in spoiled if key in parameters] if step.counts_gradients else []
        )
        failure.is_in_batch, failure.is_in_outputs = label.role == "input", fault.call is not None
        if step.futile_scale is None:
            return self._trace(failure)
        trace = self._trace(failure.rescaled(1 / step.futile_scale))
        trace.loss_scale = step.futile_scale
        return trace

    def fails_without(self, scale: float) -> bool:
        """Whether the latest pass gives gradients that are not finite at any scale that is of use."""
        failure = self.hold_pass() if self._is_on and scale > 0 else None
        if failure is None or failure.tape.obstacle is not None:
            return False
        failure.gradients = [each.parameter for each in self._inventory().parameters]
        with suppress(Exception):
            return fails_again(failure.rescaled(_LEAST_SOUND_SCALE / scale))
        return False

    @_cautiously
    def trace_buffer(self, label: Label) -> Trace | None:
        if not self._is_on:
            return None
        if (failure := self.hold_pass()) is None:
            return Trace("pytorch", "not_run", _NO_TAPE)
        failure.buffer = next((table, key) for table, key, each in self._inventory().buffers if each == label)
        trace = self._trace(failure)
        if trace.origin is not None and trace.origin.op is not None:
            trace.origin.output.tensor = label.name
        return trace

    @_cautiously
    def trace_update(self, optimizer: Optimizer, label: Label) -> Trace | None:
        """`label` is that of the weight, or of the optimizer's state."""
        if not self._is_on:
            return None
        if engine_of(optimizer) is not None:
            return Trace("pytorch", "not_run", "DeepSpeed has cleared the gradients that the update used")
        if self.recalled is not None and not self.recalled.has_gradients:
            return Trace("pytorch", "not_run", _GRADIENTS_GONE)
        key = label.name.split("/")[1] if label.role == "optimizer_state" else None
        named = self._parameter_named(label.of or label.name)
        if (trace := self._trace_by_hand(named.parameter.grad, label.name)) is not None:
            return trace
        names = label.name, named.gradient_label.name
        stack = (self.recalled and self.recalled.stack) or stack_from(sys._getframe())
        return trace_update(optimizer, named.parameter, key, label.module, stack, names)

    def _parameter_named(self, name: str) -> NamedParameter:
        return next(each for each in self._inventory().parameters if each.label.name == name)

    def _gradient_named(self, name: str) -> torch.Tensor | None:
        named = (each for each in self._inventory().parameters if each.gradient_label.name == name)
        return next((each.parameter.grad for each in named), None)

    def _trace_by_hand(self, spoiled: torch.Tensor | None, name: str | None = None) -> Trace | None:
        """Of a gradient or a weight that the loop may itself have spoiled since its last backward pass."""
        tape = self.taper.late.tape if self.recalled is None else None
        return None if tape is None or spoiled is None else tape.trace(spoiled, name)

    def _trace(self, failure: Failure) -> Trace:
        if failure.tape.obstacle is not None:
            return Trace("pytorch", "not_run", failure.tape.obstacle)
        if self.recalled is not None and not self.recalled.has_weights:
            return Trace("pytorch", "not_run", _WEIGHTS_CHANGED)
        trace, attempt = trace_failure(failure)
        is_others = trace.outcome == "not_reproduced" and this_worker().world_size > 1
        if not is_others:
            with torch.no_grad():
                trace.replay, trace.replay_file = store(failure, attempt, self._budget) or (None, None)
        return trace
