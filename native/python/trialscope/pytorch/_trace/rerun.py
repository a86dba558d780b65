"""Traces a failed pass from its tape."""

from typing import NamedTuple

import torch

from trialscope._trace.facts import Trace
from trialscope._trace.provenance import Lineage
from trialscope.pytorch._tensors import this_worker
from trialscope.pytorch._trace import replicas
from trialscope.pytorch._trace.account import account_for
from trialscope.pytorch._trace.playback import Failure, GraphWanted, Playback, is_in_code_not_run
from trialscope.pytorch._trace.tape import Call
from trialscope.pytorch._trace.tracer import KernelRun, Observer

_EAGER = "The compiled code was run again eagerly."
_WITHOUT_MODEL = "Only the code outside the model was run again, on the outputs that the model had given."
_FINITE = "it gave finite numbers the second time"
_FINITE_HERE = "this worker's own batch gave finite gradients, and gradients are averaged over the workers"
_UNTAPED = "it gave finite numbers the second time, without a part of the graph that was made out of sight"
_UNSTEADY = "two reruns failed in different ops"
_ONLY_IN_MODEL = "it came from within the model, which gave finite numbers the second time"


class Attempt(NamedTuple):
    runs_model: bool
    saves: bool  # tensors for a backward pass
    playback: Playback
    lineage: Lineage[KernelRun] | None

    @property
    def has_origin(self) -> bool:
        return self.lineage is not None and not is_in_code_not_run(self.lineage)

    def call_at_fault(self) -> Call | None:
        """Of the model."""
        run = self.lineage.birth.op or self.lineage.birth.first_used_by if self.lineage else None
        number = None if run is None else (run.call.forward or run.call).number
        spans = self.playback.spans
        return next((call for call in self.playback.inputs if number in spans.get(call, ())), None)


def _attempt(failure: Failure, wants_model: bool = True) -> Attempt:
    runs_model = wants_model and failure.tape.state.layout.obstacle is None
    saves = bool(failure.gradients) and not failure.is_in_outputs and failure.loss() is None
    playback = Playback(failure, [], runs_model, saves)
    try:
        return Attempt(runs_model, saves, playback, playback.run())
    except GraphWanted:
        playback = Playback(failure, [], runs_model, saves=True)
        return Attempt(runs_model, True, playback, playback.run())


def _without_origin(failure: Failure, first: Attempt, last: Attempt) -> Trace:
    obstacle = first.playback.reason if first.runs_model else failure.tape.state.layout.obstacle
    is_averaged = bool(failure.gradients) and failure.loss() is None and this_worker().world_size > 1
    if obstacle is not None:
        return Trace("pytorch", "not_run", obstacle)
    if last.lineage is not None:
        return Trace("pytorch", "not_reproduced", _ONLY_IN_MODEL)
    if failure.tape.has_untaped_graph() and not is_averaged:
        return Trace("pytorch", "not_reproduced", _UNTAPED)
    return Trace("pytorch", "not_reproduced", _FINITE_HERE if is_averaged else _FINITE)


def rejected_tensor(failure: Failure) -> torch.Tensor | None:
    """Of a pass that raised: the non-finite tensor that it had just looked at, if there was one."""
    attempt = _attempt(failure)
    return next(iter(attempt.playback.rejected.tensors()), None)


def fails_again(failure: Failure) -> bool:
    return _attempt(failure).has_origin


def trace_failure(failure: Failure) -> tuple[Trace, Attempt]:
    """A model that cannot be run again, or that then does not fail, still leaves its outputs for the loss."""
    first = attempt = _attempt(failure)
    if first.runs_model and not first.has_origin and not failure.is_in_outputs and failure.buffer is None:
        attempt = _attempt(failure, wants_model=False)
    if not attempt.has_origin:
        return _without_origin(failure, first, attempt), first

    def rerun(observers: list[Observer]) -> Lineage[KernelRun] | None:
        return Playback(failure, observers, attempt.runs_model, attempt.saves).run()

    origin, ops = account_for(attempt.lineage, rerun)
    if origin is None:
        return Trace("pytorch", "not_reproduced", _UNSTEADY), first
    notes = [_EAGER] if attempt.runs_model and any(map(_is_compiled, failure.calls)) else []
    notes += [] if attempt.runs_model else [_WITHOUT_MODEL]
    notes += [replicas.NOTE] if attempt.runs_model and any(map(_is_replicated, failure.calls)) else []
    return Trace("pytorch", "reproduced", None, notes, origin, ops), attempt


def _is_replicated(call: Call) -> bool:
    return isinstance(call.function, torch.nn.Module) and any(
        map(replicas.has_replicas, call.function.modules())
    )


def _is_compiled(call: Call) -> bool:
    return call.is_compiled or hasattr(call.function, "_orig_mod")
