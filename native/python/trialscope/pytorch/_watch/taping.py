"""Gives each pass a tape: from its batch or the model's first call, up to its backward pass."""

import sys
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch import nn

from trialscope._recorder.recording import Recording
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._listen.interception import Interceptor, Listener
from trialscope.pytorch._tensors import version_of
from trialscope.pytorch._trace import noting
from trialscope.pytorch._trace.conditions import RandomState, next_node
from trialscope.pytorch._trace.custom_functions import is_in_function
from trialscope.pytorch._trace.model_state import ModelLayout, ModelState
from trialscope.pytorch._trace.noting import TorchCall
from trialscope.pytorch._trace.stacks import stack_from
from trialscope.pytorch._trace.structure import mapped, tensors_in
from trialscope.pytorch._trace.tape import Call, Tape
from trialscope.pytorch._unobserved import outside_graphs
from trialscope.pytorch._versions import in_train_mode
from trialscope.pytorch._watch.late_taping import LateTaper

_MOST_BACKWARD_PASSES = 8  # that a tape outlasts, as a generator's call outlasts its critic's update
_MOST_TARGET_CALLS = 4  # without gradients, that it keeps from before the first with them
_EVENTS = (
    *("on_batch", "before_module", "after_module", "after_inner_module", "on_logged_loss"),
    *("before_backward", "after_backward", "before_update", "after_update"),
)
_INTERCEPTED = (
    *("before_loading", "after_loading", "before_compiled", "after_compiled"),
    *("after_raising", "_begin_call", "_end_call", "_note_read"),
)


class _CompiledCall(NamedTuple):
    made: TorchCall
    versions: list[int | None]
    random_state: RandomState
    first_node: int
    new_tape: Tape | None  # in case it turns out to call the model
    calls_model: bool = False  # as its taps have told


def _versions(made: TorchCall) -> list[int | None]:
    return list(map(version_of, tensors_in((made.args, made.kwargs))))


class Taper(Listener):
    """Its events must be called under the guard, and act only on the loop's own thread.

    An error costs one pass its tape.
    """

    def __init__(
        self, recording: Recording, budget: int, layout: Callable[[], ModelLayout], is_on: bool
    ) -> None:
        self._recording, self._budget, self._layout, self.is_on = recording, budget, layout, is_on
        self.has_unseen_call: Callable[[], bool] = bool  # of the model, in compiled code
        self.on_tested_loss: Callable[[torch.Tensor], None] = lambda _: None
        self.on_read: Callable[[torch.Tensor], None] = lambda _: None  # by the loop, from a tensor's device
        self.interceptor = Interceptor(self, noting.UNINFORMATIVE, skips_clearing=True)
        self.late = LateTaper(budget // 2, partial(outside_graphs, recording))
        self.tape: Tape | None = None  # the latest, which may have ended
        self.open_module: nn.Module | None = None  # whose call is under way, or has raised
        self._open_call: Call | None = None  # that call
        self._first_node = 0  # that it makes
        self._compiled: _CompiledCall | None = None
        self._begun: Call | None = None
        self._keeps_graph = False
        for name in _EVENTS:
            setattr(self, name, self._forgiving(getattr(self, name)) if is_on else lambda *_: None)
        for name in _INTERCEPTED:
            work = self._forgiving(getattr(self, name), is_here=True)
            setattr(self, name, outside_graphs(recording, work, outlasts_recording=True))

    def _forgiving(self, work: Callable[..., None], is_here: bool = False) -> Callable[..., None]:
        def forgiven(*arguments: object) -> None:
            if not self._recording.is_on:
                return self.close()
            try:
                if is_here or self.interceptor.is_here:
                    work(*arguments)
            except Exception as error:
                if self.tape is not None:
                    self.tape.obstacle = f"one of its calls could not be kept ({type(error).__name__})"

        return forgiven

    @property
    def _running(self) -> Tape | None:
        return self.tape if self.interceptor.is_wanted and self.tape and not self.tape.obstacle else None

    def unfinished_call(self) -> Call | None:
        """The one that has raised, if the loop has made none since."""
        return self._open_call or (self.tape.raised if self.tape else None)

    def close(self) -> None:
        self._end()
        self.late.close()
        self.tape = self.open_module = self._open_call = self._compiled = None

    # Where a tape begins

    def on_batch(self, batch: object) -> None:
        self.late.end()
        self.open_module = self._open_call = None
        tape = self._begin(self._new_tape(may_train=True))
        tape.name_batch("batch", batch)
        tape.batch = mapped(batch, torch.Tensor, tape.ref_to)

    def before_module(self, module: nn.Module, name: str, args: Any, kwargs: Any) -> None:
        """Of the model, or of a part that the loop calls by itself."""
        if self.interceptor.compiled_frame is not None:
            if self._compiled is not None:
                self._compiled = self._compiled._replace(calls_model=True)
            return
        self.late.end()
        self.interceptor.resume()
        tape, is_new, is_training = self._tape_for_model(module), False, in_train_mode(module)
        if tape is None:
            tape, is_new = self._new_tape(is_training), True
            self._replace(tape)
        elif tape.is_early:
            tape.state, tape.is_early = ModelState(self._layout(), is_training), False
        self.interceptor.set_wanted(is_hidden := is_in_function())
        if is_hidden:
            return noting.note_function(tape, sys._getframe(), calls_model=True)
        tape.name_batch(f"{name}_input", (args, kwargs) if kwargs else args)
        call = tape.new_call(module, args, kwargs, stack_from(sys._getframe()))
        call.is_model, call.is_training = True, is_training
        is_known = is_new and not call.generators
        call.random_state = tape.random_state if is_known else tape.capture_random_state(call.generators)
        self.open_module, self._open_call, self._first_node = module, call, next_node()

    def after_module(self, module: nn.Module, output: object) -> None:
        if self.open_module is module and (call := self._open_call) is not None and self.tape is not None:
            self.open_module = self._open_call = None
            call.nodes = range(self._first_node, next_node())
            self.tape.add(call, tensors_in(output))
            self.interceptor.set_wanted(True)

    def after_inner_module(self) -> None:
        """The loop may call a module that lies deeper. The tape then has each torch call after the first."""
        self.late.end()
        if not self.interceptor.is_wanted and self.interceptor.compiled_frame is None:
            self._begin(self._new_tape(may_train=False))

    def _new_tape(self, may_train: bool) -> Tape:
        state = ModelState(layout := self._layout(), may_train)
        return Tape(state, max(self._budget - state.size, 0), RandomState.capture(layout.generators))

    def _replace(self, tape: Tape) -> None:
        self._end()
        self.tape = tape

    def _begin(self, tape: Tape) -> Tape:
        self._replace(tape)
        self.interceptor.set_wanted(True)
        return tape

    def _tape_for_model(self, callee: object) -> Tape | None:
        """The present one, if this call of the model belongs with it."""
        if (tape := self._running) is None:
            return None
        if tape.backward_count or tape.tracks_gradients():
            return tape if tape.has_open_calls() and not tape.is_mostly_abandoned() else None
        earlier = tape.model_calls()
        if torch.is_grad_enabled() and not all(each.is_training for each in earlier):
            return None  # those were an evaluation
        may_lead_on = len(earlier) < _MOST_TARGET_CALLS and (
            torch.is_grad_enabled() or tape.batch is not None
        )
        return tape if may_lead_on or all(each.function is not callee for each in earlier) else None

    # Where it pauses and ends

    def _end(self) -> None:
        self.interceptor.set_wanted(False)
        if self.tape is not None:
            self.tape.end()

    def _end_if_spent(self, keeps_graph: bool) -> None:
        tape = self._running
        may_go_on = tape is not None and 0 < tape.backward_count <= _MOST_BACKWARD_PASSES
        if tape is None or not (tape.is_early or (may_go_on and (keeps_graph or tape.has_open_calls()))):
            self._end()
            if self.tape is not None and self.tape.state.layout.begins_early:
                self._begin(self._new_tape(may_train=False)).is_early = True

    def before_loading(self) -> None:
        """A batch after which no backward pass can come is over."""
        tape = self._running
        is_ahead = tape is not None and not tape.model_calls() and (tape.is_early or tape.batch is not None)
        if tape is None or not (is_ahead or tape.has_open_calls()):
            self._end()

    def after_loading(self) -> None:
        if (tape := self._running) is not None and not tape.is_early:
            tape.next_random_state = tape.capture_random_state()

    def before_backward(self, call: BackwardCall) -> None:
        self.late.end()
        self.open_module, self._open_call, self._keeps_graph = None, None, call.keeps_graph
        if self._compiled is not None:  # the whole step is compiled
            self.close()
        elif (tape := self._running) is not None:
            roots = [each for each in call.roots if isinstance(each, torch.Tensor)]
            tape.note_backward(roots, call.gradients, stack_from(sys._getframe()))
        self.interceptor.set_paused("backward", True)

    def after_backward(self, _: BackwardCall) -> None:
        self._end_if_spent(self._keeps_graph)
        self.interceptor.set_paused("backward", False)
        if self.interceptor.compiled_frame is None:
            self.late.begin()

    def before_update(self, has_closure: bool) -> None:
        self.late.end()
        if not has_closure:
            self.open_module = self._open_call = None
            self.interceptor.set_paused("updating", True)

    def after_update(self, is_of_model: bool) -> None:
        if is_of_model:
            self._end_if_spent(False)
            self.tape = self._running
            self.late.close()
        self.interceptor.set_paused("updating", False)

    # The calls between

    def on_logged_loss(self, loss: torch.Tensor) -> None:
        if (tape := self._running) is not None:
            tape.note_loss(loss)

    def before_call(self, made: TorchCall) -> None:
        self._begun = None
        if (tape := self.tape) is not None and not tape.obstacle and noting.is_urgent(tape, made):
            self._begin_call(tape, made)

    def after_call(self, made: TorchCall, result: object) -> None:
        if made.function in noting.READS and made.args:
            self._note_read(made.args[0])
        if self._begun is not None or noting.is_telling(made, result):
            self._end_call(made, result)

    def _note_read(self, tensor: torch.Tensor) -> None:
        self.on_read(tensor)

    def after_raising(self, made: TorchCall) -> None:
        if (tape := self._running) is not None and not is_in_function():
            tape.raised = made.on(tape)

    def _begin_call(self, tape: Tape, made: TorchCall) -> None:
        self._begun = noting.begin(tape, made)

    def _end_call(self, made: TorchCall, result: object) -> None:
        begun, self._begun = self._begun, None
        if (loss := noting.tested_loss(made, result)) is not None:
            self.on_logged_loss(loss)
            if loss.requires_grad:
                self.on_tested_loss(loss)
        if (tape := self._running) is not None:
            noting.end(tape, made, begun, result)

    def before_compiled(self, function: Any, args: Any, kwargs: Any, caller: FrameType) -> None:
        self._compiled = None
        if self.open_module is None and callable(function) and args is not None:
            made = TorchCall(function, args, kwargs, caller)
            tape = None if self._tape_for_model(function) else self._new_tape(may_train=True)
            random_state = (
                RandomState.capture(self._layout().generators) if tape is None else tape.random_state
            )
            self._compiled = _CompiledCall(made, _versions(made), random_state, next_node(), tape)

    def after_compiled(self, result: object) -> None:
        compiled, self._compiled = self._compiled, None
        if compiled is None or not (results := tensors_in(result)):
            return
        if (is_model := compiled.calls_model or self.has_unseen_call()) and compiled.new_tape is not None:
            self._begin(compiled.new_tape)
        if (tape := self._running) is None:
            return
        if compiled.versions != _versions(compiled.made):
            tape.obstacle = "compiled code changed its input in place"
        if is_model:
            tape.is_early = False
            tape.name_batch("input", (compiled.made.args, compiled.made.kwargs))
        call = compiled.made.on(tape)
        call.is_model, call.is_compiled, call.random_state = is_model, True, compiled.random_state
        call.nodes = range(compiled.first_node, next_node())
        tape.add(call, results)
