"""Tapes what a loop itself does to gradients and weights after its backward pass, as in clipping by hand.

Most loops do nothing of the kind. So it goes on past the first update only in a loop that was seen to.
"""

from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

import torch
from torch import nn

from trialscope.pytorch._listen.interception import Interceptor, Listener
from trialscope.pytorch._trace.kernels import storage_key
from trialscope.pytorch._trace.noting import TorchCall, is_telling
from trialscope.pytorch._trace.op_names import own_name
from trialscope.pytorch._trace.structure import tensors_in
from trialscope.pytorch._trace.tape import Call
from trialscope.pytorch._trace.update import UpdateTape

_MOST_PASSES_ON_TRIAL = 64
_HARMLESS_WRITES = frozenset({"zero_", "_foreach_zero_", "detach_", "requires_grad_"})


class LateTaper(Listener):
    def __init__(self, budget: int, hide: Callable[[Callable[..., None]], Callable[..., None]]) -> None:
        """`hide` keeps a function's torch calls from the user's modes."""
        self.interceptor, self._budget = Interceptor(self), budget
        self.tape: UpdateTape | None = None
        self._passes_on_trial, self._is_needed = _MOST_PASSES_ON_TRIAL, False
        self.writes_by_hand = self.has_given_up = False  # these two are never taken back
        self._storages: set[int | None] = set()  # of the gradients and weights that the loop has looked at
        self._begun: Call | None = None
        self._note = hide(self._note_cautiously)
        # The tape is kept, since only the next pass shows a weight that the loop has spoiled.
        self.end = partial(self.interceptor.set_wanted, False)

    def begin(self) -> None:
        self.tape, self._passes_on_trial = None, self._passes_on_trial - 1
        self._storages.clear()
        self.interceptor.set_wanted(self._is_needed or self._passes_on_trial >= 0)

    def close(self) -> None:
        """After an update, which also ends the trial."""
        self.end()
        self.tape, self._passes_on_trial = None, 0

    def before_call(self, made: TorchCall) -> None:
        self._begun = None
        if made.writes_in_place() or "out" in made.kwargs or made.assigns() in ("data", "grad"):
            self._note(self._begin_call, made)

    def after_call(self, made: TorchCall, result: object) -> None:
        if self._begun is not None or is_telling(made, result):
            self._note(self._end_call, made, result)

    def before_loading(self) -> None:
        self.end()

    def before_compiled(self, function: Any, args: Any, kwargs: Any, caller: FrameType) -> None:
        self.end()

    def _note_cautiously(self, note: Callable[..., None], *arguments: object) -> None:
        """Gradients that do not fit the budget in one step will not in the next."""
        try:
            note(*arguments)
            is_whole = self.tape is None or self.tape.obstacle is None
        except Exception:
            is_whole = False
        if not is_whole:
            self._is_needed, self.has_given_up = False, True
            self.close()

    def _open_tape(self) -> UpdateTape:
        self.tape = self.tape or UpdateTape.within(self._budget)
        return self.tape

    def _concerns(self, value: object) -> bool:
        """Whether it holds a weight or a gradient, or something made of one."""
        tape = self.tape
        return any(
            isinstance(each, nn.Parameter) or (tape and tape.knows(each)) for each in tensors_in(value)
        )

    def _may_spoil(self, made: TorchCall) -> bool:
        """Of a call that writes. PyTorch's own clipping and unscaling make no NaN of finite gradients."""
        if own_name(made.function) in _HARMLESS_WRITES or (made.assigns() and made.args[1] is None):
            return False
        if str(made.caller.f_globals.get("__name__")).startswith("torch."):
            return False
        written = tensors_in(made.kwargs.get("out", made.args[:1]))
        return any(isinstance(each, nn.Parameter) or storage_key(each) in self._storages for each in written)

    def _begin_call(self, made: TorchCall) -> None:
        if not self._concerns((made.args, made.kwargs)):
            return
        if self._may_spoil(made):
            self._is_needed = self.writes_by_hand = True
        if made.assigns() == "data":
            self._open_tape().assign(*made.args)
        elif made.assigns() is None:
            self._begun = made.on(self._open_tape())

    def _end_call(self, made: TorchCall, result: object) -> None:
        begun, self._begun = self._begun, None
        is_alias = made.attribute() == "data" or own_name(made.function) == "detach"
        if made.attribute() == "grad" or (is_alias and isinstance(made.args[0], nn.Parameter)):
            self._storages.update(map(storage_key, tensors_in(result)))
        if made.attribute() == "grad":
            if isinstance(result, torch.Tensor):
                self._open_tape().ref_to(result)
        elif made.is_collective():
            for tensor in tensors_in((made.args, made.kwargs)):
                self._open_tape().forget(tensor)
        elif begun is not None or (tensors_in(result) and self._concerns((made.args, made.kwargs))):
            tape = self._open_tape()
            tape.add(begun or made.on(tape), tensors_in(result) or tensors_in(made.args[:1]))
