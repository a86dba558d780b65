"""The calls that lead from a batch to a backward pass, as a program that can be run again.

It holds the tensors that came from outside, and of the others only their places. The model is one call.
"""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from trialscope.pytorch._names import name_tensors
from trialscope.pytorch._tensors import is_ordinary, version_of
from trialscope.pytorch._trace.conditions import RANDOM_STATE_BYTES, Modes, RandomState
from trialscope.pytorch._trace.generators import is_generator
from trialscope.pytorch._trace.model_state import ModelState
from trialscope.pytorch._trace.stacks import Stack
from trialscope.pytorch._trace.structure import SCALARS, mapped

MOST_CALLS = 20_000
_MOST_LOSSES = 64
_MOST_CALLS_WITH_OBJECTS = 8
_LEAST_REVIEWED_CALLS = 16


class Ref:
    """Stands for a tensor or an object among a call's arguments."""

    __slots__ = ("fed_by",)
    fed_by: int  # a bit for each call of the model whose gradients would come through it


class Given(Ref):
    """A tensor that no call on the tape returned."""

    __slots__ = ("_held", "_version", "is_copy", "made_in", "name", "node_name", "requires_grad")

    def __init__(self, tensor: torch.Tensor, is_kept_alive: bool) -> None:
        node = tensor.grad_fn
        self._held = (tensor if node is None else tensor.detach()) if is_kept_alive else weakref.ref(tensor)
        self._version, self.requires_grad, self.is_copy = version_of(tensor), tensor.requires_grad, False
        self.node_name = "" if node is None else node.name()
        self.fed_by, self.name = 0, ""  # a name if it is part of the batch
        self.made_in: Call | None = None  # as an auxiliary loss is, which a layer leaves in an attribute

    @property
    def tensor(self) -> torch.Tensor | None:
        return self._held() if isinstance(self._held, weakref.ref) else self._held

    @property
    def is_changed(self) -> bool:
        return (tensor := self.tensor) is not None and version_of(tensor) != self._version

    def keep_copy(self, tensor: torch.Tensor) -> None:
        self._held = tensor.detach().clone()
        self._version, self.is_copy = version_of(self._held), True


class Made(Ref):
    __slots__ = ("call", "kept", "position")

    def __init__(self, call: "Call", position: int, fed_by: int) -> None:
        self.call, self.position, self.fed_by = call, position, fed_by
        self.kept: Given | None = None  # its value, in case the call cannot be run again


class Borrowed(Ref):
    """An object that lasts only as long as the loop keeps it, such as a cache of keys and values."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value, self.fed_by = weakref.ref(value), 0


@dataclass(eq=False, slots=True)
class Call:
    """Its results are the tensors that it returned, or else the one that it wrote to."""

    function: Callable[..., Any]
    args: Any
    kwargs: Any
    modes: Modes
    stack: Stack
    fed_by: int = 0
    random_state: RandomState | None = None
    generators: tuple[object, ...] = ()  # among its arguments
    is_model: bool = False  # the watched model, a part of it, or code that calls these unseen
    is_function: bool = False  # a torch.autograd.Function, whose results show only when they are used
    is_compiled: bool = False
    is_in_place: bool = False
    is_training: bool | None = None
    nodes: range = range(0)  # the sequence numbers of the graph's nodes that it made, if they are hidden
    bit: int = 0

    @property
    def runs_python(self) -> bool:
        return self.is_model or self.is_function or self.is_compiled


@dataclass(eq=False, slots=True)
class Backward:
    roots: list[Ref]
    gradients: Any
    stack: Stack
    losses: list["Loss"]  # those of the roots that are numbers


class Loss(NamedTuple):
    ref: Ref
    value: torch.Tensor


@dataclass(eq=False, slots=True)
class Tape:
    state: ModelState
    budget: int
    random_state: RandomState
    calls: list[Call] = field(default_factory=list)
    batch: Any = None  # that `set_batch` was given
    backward: Backward | None = None  # the latest
    losses: list[Loss] = field(default_factory=list)  # that the loop logged or tested
    bits: int = 0  # of all the calls of the model
    reached: int = 0  # the bits of the calls that a backward pass has come through
    backward_count: int = 0
    next_random_state: RandomState | None = None  # for the next call, if draws were made off the tape
    raised: Call | None = None  # the latest call, if it did
    is_early: bool = False  # it has begun between passes, and takes only calls that build a graph
    obstacle: str | None = None  # why it is not whole
    givens: list[Given] = field(default_factory=list)
    _opaque: list[Call] = field(default_factory=list)  # those with hidden nodes
    _refs: dict[int, tuple[weakref.ref[torch.Tensor], Ref]] = field(default_factory=dict)

    def ref_to(self, tensor: torch.Tensor) -> Ref:
        known = self._refs.get(id(tensor))
        if known is not None and known[0]() is tensor:
            ref = known[1]
            if type(ref) is Made or not ref.is_changed:  # type: ignore[attr-defined]
                return ref
        ref = self._new_ref(tensor)
        self._refs[id(tensor)] = weakref.ref(tensor), ref
        return ref

    def _new_ref(self, tensor: torch.Tensor) -> Ref:
        node = tensor.grad_fn
        maker = None if node is None else self._maker_of(node._sequence_nr())
        given = self._hold(tensor)
        if maker is not None and maker.is_function:
            made = Made(maker, tensor.output_nr, maker.fed_by)
            made.kept = given
            return made
        if maker is not None:
            given.made_in, given.fed_by = maker, maker.fed_by
        elif self.state.layout.copies_inputs and not isinstance(tensor, nn.Parameter):
            self._copy(given, tensor)
        self.givens.append(given)
        return given

    def _maker_of(self, node: int) -> Call | None:
        return next((each for each in reversed(self._opaque) if node in each.nodes), None)

    def _hold(self, tensor: torch.Tensor) -> Given:
        """Past the budget it lasts only as long as the loop keeps it, as a loop does its batch."""
        is_free = tensor.is_meta or (type(tensor) is not torch.Tensor and isinstance(tensor, nn.Parameter))
        return Given(tensor, is_free or self.spend(tensor.numel() * tensor.element_size()))

    def _copy(self, given: Given, tensor: torch.Tensor) -> None:
        if is_ordinary(tensor) and self.spend(tensor.nbytes):
            given.keep_copy(tensor)

    def spend(self, size: int) -> bool:
        if size > self.budget:
            return False
        self.budget -= size
        return True

    def capture_random_state(self, generators: tuple[object, ...] = ()) -> RandomState | None:
        """Within the budget, since a rollout may call the model thousands of times."""
        is_due = self.spend(RANDOM_STATE_BYTES) or not self._opaque
        return RandomState.capture([*self.state.layout.generators, *generators]) if is_due else None

    def new_call(self, function: Callable[..., Any], args: Any, kwargs: Any, stack: Stack) -> Call:
        call = Call(function, (), {}, Modes.capture(), stack)
        noted = []
        for value in args:
            noted.append(value if type(value) in SCALARS else self._note(call, value))
        call.args = tuple(noted)
        for name, value in kwargs.items() if kwargs else ():
            call.kwargs[name] = value if type(value) in SCALARS else self._note(call, value)
        return call

    def _note(self, call: Call, value: object) -> object:
        if not isinstance(value, torch.Tensor):
            return mapped(value, torch.Tensor, partial(self._note, call), partial(self._hold_object, call))
        ref = self.ref_to(value)
        call.fed_by |= ref.fed_by
        return ref

    def _hold_object(self, call: Call, value: object) -> object:
        """What an object holds cannot be counted, so only a few calls that may be trained on keep theirs."""
        if is_generator(value):
            call.generators += (value,)
            return value
        if isinstance(value, np.ndarray):  # a copy, since it has no version that would show a change
            return value.copy() if self.spend(value.nbytes) else Borrowed(value)
        is_kept = call.modes.has_gradients and len(self._opaque) < _MOST_CALLS_WITH_OBJECTS
        is_code = callable(value) and not isinstance(value, nn.Module)
        if is_kept or is_code or not type(value).__weakrefoffset__:
            return value
        return Borrowed(value)

    def before_write(self, tensor: torch.Tensor) -> None:
        if isinstance(ref := self.ref_to(tensor), Given) and not ref.is_copy:
            self._copy(ref, tensor)

    def add(self, call: Call, results: list[torch.Tensor]) -> None:
        if len(self.calls) == MOST_CALLS:
            self.obstacle = f"the pass made more than {MOST_CALLS:,} torch calls outside the model"
            return
        if call.is_model and call.modes.has_gradients:
            call.bit = 1 << len(self._opaque)
            call.fed_by |= call.bit
            self.bits |= call.bit
        call.random_state = call.random_state or self.next_random_state
        self.next_random_state = self.raised = None
        self.calls.append(call)
        if call.is_model or call.nodes:
            self._opaque.append(call)
        for position, tensor in enumerate(results):
            made = Made(call, position, call.fed_by if tensor.requires_grad else 0)
            if call.is_model:
                made.kept = self._hold(tensor)
            self._refs[id(tensor)] = weakref.ref(tensor), made

    def forget(self, tensor: torch.Tensor) -> None:
        """For one whose value has been replaced by something that is not on the tape."""
        self._refs.pop(id(tensor), None)

    def name_batch(self, stem: str, value: object) -> None:
        for name, tensor in name_tensors(stem, value, {}):
            self.name_input(name, tensor)

    def name_input(self, name: str, tensor: torch.Tensor) -> None:
        if isinstance(ref := self.ref_to(tensor), Given) and not ref.name and not ref.node_name:
            ref.name = name

    def note_loss(self, loss: torch.Tensor) -> None:
        self.losses = [*self.losses[1 - _MOST_LOSSES :], Loss(self.ref_to(loss), loss.detach())]

    def note_backward(self, roots: list[torch.Tensor], gradients: tuple[Any, ...], stack: Stack) -> None:
        refs, losses = [], []
        for root in roots:
            refs.append(ref := self.ref_to(root))
            if root.numel() == 1:
                losses.append(Loss(ref, root.detach()))
            self.reached |= ref.fed_by
        self.backward = Backward(
            refs, gradients and mapped(gradients, torch.Tensor, self.ref_to), stack, losses
        )
        self.backward_count, self.is_early = self.backward_count + 1, False

    def has_open_calls(self) -> bool:
        """Whether a backward pass could yet come to a call of the model that none has reached."""
        if unreached := self.bits & ~self.reached:
            for alive, ref in reversed(self._refs.values()):
                if ref.fed_by & unreached and alive() is not None:
                    return True
        return False

    def is_mostly_abandoned(self) -> bool:
        """As in an evaluation without no_grad, where each call's graph lives until the next has returned."""
        count = len(self._opaque)
        if count < _LEAST_REVIEWED_CALLS or count.bit_count() > 1:  # each time that it has doubled
            return False
        living = reduce(or_, (ref.fed_by for alive, ref in self._refs.values() if alive() is not None), 0)
        return 4 * living.bit_count() < self.bits.bit_count()

    def tracks_gradients(self) -> bool:
        return self.bits != 0

    def model_calls(self) -> list[Call]:
        return [call for call in self._opaque if call.is_model]

    def end(self) -> None:
        """Later tapes learn from what this one has missed."""
        if self._refs:
            self._refs, layout = {}, self.state.layout
            for each in self.givens:
                if each.name and each.is_changed:
                    layout.copies_inputs = True
                if each.node_name and each.made_in is None and self.backward is not None:
                    layout.begins_early = True

    def has_untaped_graph(self) -> bool:
        return any(each.node_name and each.made_in is None for each in self.givens)
