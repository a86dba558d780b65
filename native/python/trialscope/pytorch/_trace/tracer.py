"""Sees each call as the user wrote it, and the kernels that it runs, in the forward and the backward pass."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils import checkpoint
from torch.utils._python_dispatch import TorchDispatchMode

from trialscope._trace.facts import Pass
from trialscope._trace.sources import is_users
from trialscope.pytorch._trace.conditions import next_node
from trialscope.pytorch._trace.function_modes import QuietMode
from trialscope.pytorch._trace.kernels import KernelRunner, has_subclass, run_plainly
from trialscope.pytorch._trace.lineages import Lineages, Outsider
from trialscope.pytorch._trace.op_names import own_name, plain_name
from trialscope.pytorch._trace.stacks import Stack, is_plumbing, stack_from
from trialscope.pytorch._trace.structure import tensors_in
from trialscope.pytorch._unobserved import unobserved
from trialscope.pytorch._versions import allow_late_hooks

_MODULE_CALL = nn.Module._call_impl.__code__
_ENGINE = torch.autograd.graph._engine_run_backward.__code__
_BACKWARD_CALLS = ("backward", "grad")
_WHOLE_LAYERS = ("multi_head_attention",)  # whose kernels say more than their own names


@dataclass(eq=False, slots=True)
class TracedCall:
    op: str
    pass_: Pass
    stack: Stack
    module: str | None
    number: int  # the same in each rerun
    forward: "TracedCall | None" = None  # that it is the backward pass of
    kernel_count: int = 0


class KernelRun(NamedTuple):
    call: TracedCall
    op: str
    number: int  # within the call


class Observer:
    """It is told with no mode on."""

    def before_call(self, call: TracedCall, args: Any, kwargs: Any) -> None:
        pass

    def before_kernel(self, run: KernelRun, kernel: Any, args: Any, kwargs: Any) -> None:
        pass

    def after_kernel(self, run: KernelRun, kernel: Any, args: Any, kwargs: Any, result: object) -> None:
        pass

    def after_call(self, call: TracedCall, results: list[torch.Tensor], arguments: object) -> None:
        """In the backward pass, once for each of the call's nodes."""


class _Calls(QuietMode):
    def __init__(self, run: Callable[..., Any]) -> None:
        self._run = run

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._run(function, args, kwargs or {})


class _Kernels(TorchDispatchMode):
    def __init__(self, run: Callable[..., Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._run = run

    def __torch_dispatch__(self, kernel: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if has_subclass(types):
            return NotImplemented
        with torch._C.DisableTorchFunction():
            return self._run(kernel, args, kwargs or {})


@unobserved
def _tell_each(observers: list[Observer], message: Callable[[Observer], None]) -> None:
    for observer in observers:
        message(observer)


@dataclass(eq=False)
class Tracer:
    module_names: Mapping[nn.Module, str]
    identify: Callable[[torch.Tensor], Outsider]
    observers: list[Observer] = field(default_factory=list)
    pass_: Pass = "forward"  # of the calls to come

    def __post_init__(self) -> None:
        self.lineages: Lineages[KernelRun] = Lineages(self.identify)
        self.count = 0
        self._current: TracedCall | None = None
        self._stamps: dict[int, TracedCall] = {}  # by the sequence number of each node that a call made
        self._backward_calls: dict[tuple[int, TracedCall | int], TracedCall] = {}
        self._hooked: tuple[int, int] | None = None  # the latest node, and its backward pass
        self._boundary: FrameType | None = None
        self._outer_stack: Stack = ()

    @contextlib.contextmanager
    def tracing(self, runner: KernelRunner = run_plainly) -> Iterator[None]:
        calls = _Calls(self._run_call)
        calls.place(True)
        try:
            with _Kernels(partial(self._run_kernel, runner)):
                yield
        finally:
            calls.place(False)

    def run(self, stack: Stack, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Calls it as if from there."""
        self._boundary, self._outer_stack = sys._getframe(), stack
        try:
            return function(*args, **kwargs)
        finally:
            self._boundary = None

    def _run_call(self, function: Any, args: Any, kwargs: Any) -> Any:
        name = own_name(function)
        if name in _BACKWARD_CALLS or name == "__get__" or self._current is not None:
            return function(*args, **kwargs)
        call, first_node = self._new_call(plain_name(name), self.pass_, self._boundary), next_node()
        self._tell(lambda each: each.before_call(call, args, kwargs))
        self._current = call
        try:
            result = function(*args, **kwargs)
        finally:
            self._current = None
        self._stamps.update(dict.fromkeys(range(first_node, next_node()), call))
        results = tensors_in(result) or tensors_in(args[:1])
        if self.observers:
            unobserved(allow_late_hooks)(results, range(first_node, next_node()))
        self._tell(lambda each: each.after_call(call, results, args))
        return result

    def _run_kernel(self, runner: KernelRunner, kernel: Any, args: Any, kwargs: Any) -> Any:
        if kernel.is_view or kernel._opname in ("_unsafe_view", "_local_scalar_dense"):
            return runner(kernel, args, kwargs)
        op, call = plain_name(kernel._opname), self._current
        if call is not None and call.op in _WHOLE_LAYERS:
            call = None
        elif call is None:
            call = self._backward_call()
        is_alone = call is None
        call = call or self._lone_call(op)
        run = KernelRun(call, op, call.kernel_count)
        call.kernel_count += 1
        if call.pass_ == "backward" or is_alone:  # a backward pass may build a graph of its own
            self._stamps.setdefault(next_node() - 1, call.forward or call)
        if is_alone:
            self._tell(lambda each: each.before_call(call, args, kwargs))
        self._tell(lambda each: each.before_kernel(run, kernel, args, kwargs))
        result = self.lineages.run(run, call.pass_ == "backward", runner, kernel, args, kwargs)
        self._tell(lambda each: each.after_kernel(run, kernel, args, kwargs, result))
        if is_alone:
            self._tell(lambda each: each.after_call(call, tensors_in(result), args))
        return result

    def _tell(self, message: Callable[[Observer], None]) -> None:
        if self.observers:
            _tell_each(self.observers, message)

    def _new_call(self, op: str, pass_: Pass, boundary: FrameType | None) -> TracedCall:
        stack = stack_from(sys._getframe(), boundary)
        if not (stack and is_users(stack[-1].path)):
            stack += self._outer_stack
        self.count += 1
        return TracedCall(op, pass_, stack, self._module(), self.count)

    def _frames(self) -> Iterator[FrameType]:
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame is not self._boundary and frame.f_code is not _ENGINE:
            yield frame
            frame = frame.f_back

    def _module(self) -> str | None:
        """From the stack, since a hook would turn off a fused layer."""
        modules = (frame.f_locals["self"] for frame in self._frames() if frame.f_code is _MODULE_CALL)
        return next((self.module_names[each] for each in modules if each in self.module_names), None)

    def _lone_call(self, op: str) -> TracedCall:
        """For a kernel of TorchScript, of a backward method, or of a checkpoint's second forward pass."""
        if torch._C._current_autograd_node() is None:
            return self._new_call(op, self.pass_, self._boundary)
        is_recomputed = any(frame.f_globals is vars(checkpoint) for frame in self._frames())
        return self._new_call(op, self.pass_ if is_recomputed else "backward", self._boundary)

    def _backward_call(self) -> TracedCall | None:
        """None unless the engine itself runs the kernel."""
        node = torch._C._current_autograd_node()
        if node is None or not all(map(is_plumbing, self._frames())):
            return None
        task, number = torch._C._current_graph_task_id(), node._sequence_nr()
        forward = self._stamps.get(number)
        call = self._backward_calls.get((task, forward or number))
        if call is None:
            self.count += 1
            op, stack, module = (
                (forward.op, forward.stack, forward.module) if forward else (node.name(), (), None)
            )
            call = TracedCall(op, "backward", stack, module, self.count, forward)
            self._backward_calls[task, forward or number] = call
        if forward is not None and self._hooked != (task, number):
            self._hooked = task, number
            node.register_hook(partial(self._after_node, call, task))
        return call

    def _after_node(self, call: TracedCall, task: int, passed_on: Any, _: object) -> None:
        if task == torch._C._current_graph_task_id():
            self._tell(lambda each: each.after_call(call, tensors_in(passed_on), ()))
