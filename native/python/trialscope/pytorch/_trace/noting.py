"""Puts the torch calls that a loop makes outside its model on a tape."""

import math
from functools import lru_cache
from types import FrameType
from typing import Any, NamedTuple

import torch

from trialscope.pytorch import _measurer
from trialscope.pytorch._trace.conditions import next_node
from trialscope.pytorch._trace.custom_functions import is_in_function, outermost_application
from trialscope.pytorch._trace.op_names import own_name, writes_in_place
from trialscope.pytorch._trace.stacks import stack_from
from trialscope.pytorch._trace.structure import tensors_in
from trialscope.pytorch._trace.tape import Call, Tape

_TESTS = frozenset({"item", "__float__", "tolist", "isnan", "isinf", "isfinite"})
_INEQUALITIES = ("ne", "__ne__")
_ACCESSORS = ("__get__", "__set__")
_FROM_DATA = frozenset({"tensor", "as_tensor", "asarray"})
_NO_TENSORS = frozenset({int, bool, str, type(None), torch.Size, torch.dtype, torch.device, torch.layout})
_BASE: Any = torch._C.TensorBase
# Loops make these by the hundred, as `zero_grad` does, and none belongs on a tape.
UNINFORMATIVE = frozenset(
    {_BASE.grad.__get__, _BASE.grad.__set__, _BASE.size, _BASE.dim}
    | {getattr(_BASE, name).__get__ for name in ("shape", "ndim", "dtype", "device", "requires_grad")}
)

# These wait for the stream of the tensor that they read. A loop cannot skip a batch without one.
READS = frozenset(
    getattr(_BASE, name)
    for name in ("item", "tolist", "numpy", "cpu", "equal", "allclose", "__bool__", "__float__", "__int__")
) | {torch.equal, torch.allclose}


class _Traits(NamedTuple):
    """What a function's name and module tell."""

    name: str
    attribute: str | None  # that it gets or sets
    may_write: bool
    is_collective: bool


@lru_cache(4096)
def _traits_of(function: Any) -> _Traits:
    name = own_name(function)
    return _Traits(
        name,
        own_name(function.__self__) if name in _ACCESSORS else None,
        name == "__set__" or writes_in_place(name),
        (getattr(function, "__module__", None) or "").startswith("torch.distributed"),
    )


class TorchCall(NamedTuple):
    function: Any
    args: Any
    kwargs: Any
    caller: FrameType

    def is_collective(self) -> bool:
        return _traits_of(self.function).is_collective

    def attribute(self) -> str | None:
        """That it gets or sets."""
        return _traits_of(self.function).attribute

    def assigns(self) -> str | None:
        traits = _traits_of(self.function)
        return traits.attribute if traits.name == "__set__" else None

    def writes_in_place(self) -> bool:
        traits = _traits_of(self.function)
        if traits.name == "__set__":  # a rerun has a stand-in for any other tensor
            return traits.attribute == "requires_grad" and not isinstance(self.args[0], torch.nn.Parameter)
        return traits.may_write or bool(self.kwargs.get("inplace"))

    def on(self, tape: Tape) -> Call:
        return tape.new_call(self.function, self.args, self.kwargs, stack_from(self.caller))


def _builds_graph(value: object) -> bool:
    return torch.is_grad_enabled() and any(each.requires_grad for each in tensors_in(value))


def is_urgent(tape: Tape, made: TorchCall) -> bool:
    """A call that overwrites or draws has to be noted before it is made. This reads no tensor."""
    traits, kwargs = _traits_of(made.function), made.kwargs
    if tape.is_early and not tape.calls:
        return traits.attribute is None
    may_write = traits.may_write or "inplace" in kwargs
    return (may_write and made.writes_in_place()) or "out" in kwargs or "generator" in kwargs


def is_telling(made: TorchCall, result: object) -> bool:
    """Most calls only ask for a shape or a type."""
    return type(result) not in _NO_TENSORS or _traits_of(made.function).is_collective


def begin(tape: Tape, made: TorchCall) -> Call | None:
    if is_in_function() or (tape.is_early and not _builds_graph(made.args)):
        return None
    is_in_place = made.writes_in_place()
    for tensor in tensors_in(made.args[:1] if is_in_place else made.kwargs.get("out")):
        tape.before_write(tensor)
    call = made.on(tape)
    if call.generators or (tape.is_early and not tape.calls):
        call.random_state = tape.capture_random_state(call.generators)
    call.is_in_place = is_in_place
    return call


def end(tape: Tape, made: TorchCall, begun: Call | None, result: object) -> None:
    if is_in_function():
        return note_function(tape, made.caller)
    name, attribute, _, is_collective = _traits_of(made.function)
    if is_collective:  # other workers have written to these
        for tensor in tensors_in((made.args, made.kwargs)):
            if not tensor.requires_grad:
                tape.forget(tensor)
        return
    # A gradient is best taken as given, and so is a tensor that is made of an array or a list.
    if attribute == "grad" or (
        name in _FROM_DATA and made.args and not isinstance(made.args[0], torch.Tensor)
    ):
        return
    results = tensors_in(result) or (tensors_in(made.args[:1]) if begun and begun.is_in_place else [])
    if results and (not tape.is_early or _builds_graph(results)):
        tape.add(begun or made.on(tape), results)


def note_function(tape: Tape, frame: FrameType | None, calls_model: bool = False) -> None:
    """Of a torch.autograd.Function, at the first call that is seen within it."""
    node = next_node() - 1
    is_noted = bool(tape.calls) and tape.calls[-1].is_function and node in tape.calls[-1].nodes
    if is_noted or (applied := outermost_application(frame)) is None:
        return
    call = tape.new_call(applied.function, applied.args, {}, stack_from(applied.caller))
    call.modes, call.nodes = call.modes._replace(has_gradients=True), range(node, node + 1)
    call.is_function, call.is_model = True, calls_model
    call.random_state = tape.capture_random_state() if calls_model else None
    tape.add(call, [])


def tested_loss(made: TorchCall, answer: object) -> torch.Tensor | None:
    """A number that the loop is looking at, unless it is known to be finite."""
    name, args = _traits_of(made.function).name, made.args
    if not (name in _TESTS or (name in _INEQUALITIES and len(args) > 1 and args[1] is args[0])) or not args:
        return None
    if not (isinstance(loss := args[0], torch.Tensor) and loss.numel() == 1 and loss.is_floating_point()):
        return None
    number = answer if _measurer.is_asynchronous(loss) else loss.item()
    return None if isinstance(number, float) and math.isfinite(number) else loss
